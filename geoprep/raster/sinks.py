"""Where a computed raster goes, block by block: a cloud-optimised GeoTIFF or a DataArray."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.errors import RasterioError

from geoprep.arguments import PathLike
from geoprep.errors import GeoprepError
from geoprep.jit import kernel
from geoprep.legend import Legend
from geoprep.outputs import check_room, staged
from geoprep.progress import progress_bar
from geoprep.raster.grid import Grid, Window
from geoprep.raster.source import CLASSES_TAG, SYNTHETIC_TAG
from geoprep.tasks import Workers

if TYPE_CHECKING:
    from xarray import DataArray

BLOCK = 1024
_TILE = 512
_MOST_OVERVIEWS = 9


@dataclass(frozen=True)
class Product:
    """What a raster holds. Whole numbers are classes."""

    grid: Grid
    bands: Sequence[str]
    dtype: Any = np.float32
    nodata: float = np.nan
    legend: Legend = field(default_factory=Legend)
    synthetic: bool = False

    @property
    def raw_bytes(self) -> int:
        return len(self.bands) * self.grid.height * self.grid.width * np.dtype(self.dtype).itemsize

    def overviews(self, block: np.ndarray) -> list[np.ndarray]:
        """A block and its halvings: the mean of each 2 x 2 of measurements, or the commonest class."""
        levels = [block]
        while len(levels) <= _MOST_OVERVIEWS and max(self.grid.height, self.grid.width) > _TILE << len(levels) - 1:
            bands, height, width = levels[-1].shape
            half = np.empty((bands, (height + 1) // 2, (width + 1) // 2), block.dtype)
            if block.dtype.kind == "f":
                _halve_measurements(levels[-1], half)
            else:
                _halve_classes(levels[-1], block.dtype.type(self.nodata), half)
            levels.append(half)
        return levels


@kernel
def _halve_measurements(cells: np.ndarray, out: np.ndarray) -> None:
    for band in range(out.shape[0]):
        for i in range(out.shape[1]):
            upper, lower = cells[band, 2 * i], cells[band, min(2 * i + 1, cells.shape[1] - 1)]
            for j in range(out.shape[2]):
                right, total, count = min(2 * j + 1, len(upper) - 1), 0.0, 0
                for value in (upper[2 * j], upper[right], lower[2 * j], lower[right]):
                    if not np.isnan(value):
                        total, count = total + value, count + 1
                out[band, i, j] = total / count


@kernel
def _halve_classes(cells: np.ndarray, fill: int, out: np.ndarray) -> None:
    for band in range(out.shape[0]):
        for i in range(out.shape[1]):
            upper, lower = cells[band, 2 * i], cells[band, min(2 * i + 1, cells.shape[1] - 1)]
            for j in range(out.shape[2]):
                right = min(2 * j + 1, len(upper) - 1)
                a, b, c, d = upper[2 * j], upper[right], lower[2 * j], lower[right]
                best, most = fill, 0
                for code in (a, b, c, d):
                    votes = (code != fill) * (int(code == a) + int(code == b) + int(code == c) + int(code == d))
                    if votes > most:
                        best, most = code, votes
                out[band, i, j] = best


@contextlib.contextmanager
def cog_writer(path: Path, product: Product, threads: int) -> Iterator[Callable[[Window, list[np.ndarray]], None]]:
    """Yield a function that takes a block with its overviews. They wait uncompressed beside `path` until the end."""
    check_room(path, product.raw_bytes, compression=1.4)
    grid = product.grid
    count = len(product.overviews(np.zeros((1, 1, 1), product.dtype)))
    layout = {"count": len(product.bands), "dtype": product.dtype, "nodata": product.nodata, "crs": grid.crs}
    layout |= {"transform": grid.transform, "tiled": True, "blockxsize": _TILE, "blockysize": _TILE}
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            names = [Path(scratch, f"{level}.tif") for level in range(count)]
            with contextlib.ExitStack() as opened:
                files = [
                    opened.enter_context(
                        rasterio.open(
                            name,
                            "w",
                            "GTiff",
                            -(-grid.width >> level),
                            -(-grid.height >> level),
                            bigtiff="yes",
                            interleave="band",
                            **layout,
                        )
                    )
                    for level, name in enumerate(names)
                ]
                _describe(files[0], product)

                def write(window: Window, levels: list[np.ndarray]) -> None:
                    for level, (file, cells) in enumerate(zip(files, levels, strict=True)):
                        top, left = window.top >> level, window.left >> level
                        file.write(cells, window=((top, top + cells.shape[1]), (left, left + cells.shape[2])))

                yield write
            predictor = "yes" if np.dtype(product.dtype).kind == "f" else "no"
            options = {"compress": "deflate", "level": 1, "predictor": predictor, "bigtiff": "if_safer"}
            rasterio.shutil.copy(
                _joined(names), path, driver="COG", num_threads=threads, overviews="force_use_existing", **options
            )
    except RasterioError as error:
        raise GeoprepError(
            f"{path.name} could not be written ({error.__cause__ or error}). Is the disk full?"
        ) from None
    _write_category_names(path, product.legend)


def _describe(file: Any, product: Product) -> None:
    legend = product.legend
    file.descriptions = tuple(product.bands)
    file.update_tags(**{SYNTHETIC_TAG: "yes"} if product.synthetic else {})
    if len(legend) and len(product.bands) == 1:
        file.update_tags(**{CLASSES_TAG: json.dumps(dict(zip(legend.values, legend.names, strict=True)))})
        if np.dtype(product.dtype) in (np.uint8, np.uint16):
            colors = ((*bytes.fromhex(color[1:]), 255) for color in legend.colors)
            file.write_colormap(1, dict(zip(legend.values, colors, strict=True)))


def _joined(levels: list[Path]) -> Path:
    """A VRT of the first file, with the others as its overviews."""
    path = levels[0].with_suffix(".vrt")
    rasterio.shutil.copy(levels[0], path, driver="VRT")
    tree = ElementTree.parse(path)
    for number, band in enumerate(tree.iter("VRTRasterBand"), 1):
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
    root, names = ElementTree.Element("PAMDataset"), dict(zip(legend.values, legend.names, strict=True))
    categories = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for code in range(max(names) + 1):
        ElementTree.SubElement(categories, "Category").text = names.get(code, "")
    ElementTree.ElementTree(root).write(f"{path}.aux.xml", encoding="utf-8")


def require_geotiff_name(out: PathLike) -> None:
    if Path(out).suffix.lower() not in (".tif", ".tiff"):
        raise GeoprepError(f"The output is a GeoTIFF; end {out} with .tif.")


def deliver(
    product: Product,
    compute: Callable[[Window], np.ndarray],
    out: PathLike | None,
    *,
    workers: int | None,
    overwrite: bool,
    inputs: Iterable[object],
) -> "Path | DataArray":
    """Compute every block, into the file `out` or else into a DataArray."""
    grid = product.grid
    blocks = grid.whole.in_swaths(BLOCK)
    with Workers(workers) as pool, progress_bar("Computing", grid.height * grid.width) as advance:
        if out is None:
            cells = np.empty((len(product.bands), grid.height, grid.width), product.dtype)
            for _ in pool.in_order(lambda window: np.copyto(window.of(cells), compute(window)), blocks):
                advance(BLOCK**2)
            return _data_array(product, cells)
        require_geotiff_name(out)
        with staged(out, "file", overwrite, inputs) as draft, cog_writer(draft, product, pool.count) as write:
            for window, levels in pool.in_order(lambda window: (window, product.overviews(compute(window))), blocks):
                write(window, levels)
                advance(window.height * window.width)
    return Path(out)


def _data_array(product: Product, cells: np.ndarray) -> "DataArray":
    import rioxarray  # noqa: F401  (registers the .rio accessor)
    import xarray as xr

    grid, t = product.grid, product.grid.transform
    coordinates: dict[str, Any] = {"band": np.arange(1, len(cells) + 1)}
    if not t.b and not t.d:
        coordinates |= {"y": t.f + t.e * (np.arange(grid.height) + 0.5), "x": t.c + t.a * (np.arange(grid.width) + 0.5)}
    attributes = {"long_name": tuple(product.bands)} | (product.legend.cf_attributes() if len(product.legend) else {})
    array = xr.DataArray(cells, coordinates, ("band", "y", "x"), attrs=attributes)
    if grid.crs:
        array.rio.write_crs(grid.crs, inplace=True)
    array.rio.write_transform(t, inplace=True).rio.write_nodata(product.nodata, inplace=True)
    return array.squeeze("band", drop=True) if len(cells) == 1 else array
