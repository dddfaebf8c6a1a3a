"""Cloud-optimised GeoTIFFs, written block by block."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from geoprep.labels.legend import Legend
from geoprep.raster.grid import Window
from geoprep.raster.reading.declarations import declaring_tags
from geoprep.raster.reading.source import CLASSES_TAG, SYNTHETIC_TAG
from geoprep.raster.writing.products import Product
from geoprep.runtime.errors import GeoprepError

_TILE = 256


class CogWriter:
    """Blocks wait in uncompressed files, whose layout is fixed when they are made, so a kill cannot spoil them."""

    def __init__(self, path: Path, product: Product, scratch: Path, fresh: bool) -> None:
        self._path, self._product = path, product
        count = len(product.overviews(np.zeros((1, 1, 1), product.dtype)))
        self._names = [scratch / f"{path.stem}-{level}.tif" for level in range(count)]
        self._files: list[Any] = []
        grid = product.grid
        layout = {"count": len(product.bands), "dtype": product.dtype, "crs": grid.crs, "transform": grid.transform}
        layout |= {"tiled": True, "blockxsize": _TILE, "blockysize": _TILE, "bigtiff": "yes", "interleave": "band"}
        for level, name in enumerate(self._names if fresh else []):
            width, height = (-(-side >> level) for side in (grid.width, grid.height))
            with self._reported(), rasterio.open(name, "w", "GTiff", width, height, **layout) as file:
                _describe(file, product)
            if hasattr(os, "posix_fallocate"):  # GDAL does not always report a full disk when it flushes a block
                with name.open("r+b") as sparse:
                    os.posix_fallocate(sparse.fileno(), 0, name.stat().st_size)

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (RasterioError, CPLE_BaseError) as error:
            cause = error.__cause__ or error
            raise GeoprepError(f"{self._path.name} could not be written ({cause}). Is the disk full?") from None

    def write(self, window: Window, levels: list[np.ndarray]) -> None:
        """Take a block with its overviews."""
        with self._reported():
            self._files = self._files or [rasterio.open(name, "r+") for name in self._names]
            for level, (file, cells) in enumerate(zip(self._files, levels, strict=True)):
                top, left = window.top >> level, window.left >> level
                file.write(cells, window=((top, top + cells.shape[1]), (left, left + cells.shape[2])))

    def close(self) -> None:
        """Put what has been written on the disk. Writing may go on afterwards."""
        with self._reported():
            while self._files:
                self._files.pop().close()

    def finish(self, threads: int) -> None:
        self.close()
        options = {"compress": "deflate", "level": 1, "bigtiff": "if_safer", "overviews": "force_use_existing"}
        options["predictor"] = "yes" if np.dtype(self._product.dtype).kind == "f" else "no"
        with self._reported():
            joined = _joined(self._names, self._product.nodata)
            rasterio.shutil.copy(joined, self._path, driver="COG", num_threads=threads, **options)
        _write_category_names(self._path, self._product.legend)


def _describe(file: Any, product: Product) -> None:
    legend = product.legend
    file.descriptions = tuple(product.bands)
    for number, band in enumerate(product.declared, 1):
        tags = {key: value for key, value in declaring_tags(band).items() if value}
        file.set_band_unit(number, tags.pop("units", ""))
        file.update_tags(number, **tags)
    file.update_tags(**product.tags, **{SYNTHETIC_TAG: "yes"} if product.synthetic else {})
    if len(legend) and len(product.bands) == 1:
        file.update_tags(**{CLASSES_TAG: json.dumps(dict(zip(legend.values, legend.names, strict=True)))})
        if np.dtype(product.dtype) in (np.uint8, np.uint16):
            colors = ((*bytes.fromhex(color[1:]), 255) for color in legend.colors)
            file.write_colormap(1, dict(zip(legend.values, colors, strict=True)))


def _joined(levels: list[Path], nodata: float) -> Path:
    """A VRT of the first file, with the others as its overviews."""
    path = levels[0].with_suffix(".vrt")
    rasterio.shutil.copy(levels[0], path, driver="VRT")
    tree = ElementTree.parse(path)
    for number, band in enumerate(tree.iter("VRTRasterBand"), 1):
        ElementTree.SubElement(band, "NoDataValue").text = repr(nodata)
        for level in levels[1:]:
            overview = ElementTree.SubElement(band, "Overview")
            ElementTree.SubElement(overview, "SourceFilename", relativeToVRT="1").text = level.name
            ElementTree.SubElement(overview, "SourceBand").text = str(number)
    tree.write(path, encoding="utf-8")
    return path


def _write_category_names(path: Path, legend: Legend) -> None:
    """GeoTIFF has no place for class names, so GDAL and QGIS look for them in this sidecar."""
    if not len(legend) or min(legend.values) < 0 or max(legend.values) > 65535:
        return
    root = ElementTree.Element("PAMDataset")
    names = dict(zip(legend.values, legend.names, strict=True))
    categories = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for code in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(code, "")
    ElementTree.ElementTree(root).write(f"{path}.aux.xml", encoding="utf-8")
