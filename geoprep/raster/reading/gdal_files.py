"""Rasters that GDAL reads."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio.shutil
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError
from rasterio.io import MemoryFile

from geoprep.raster.crs import parse_crs
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.declarations import class_table, declared_band, with_classes, with_vertical_axis
from geoprep.raster.reading.handles import Handles, RemoteDataset, open_file, remote_settings
from geoprep.raster.reading.source import CLASSES_TAG, SYNTHETIC_TAG, Source, StoredBand
from geoprep.runtime.errors import GeoprepError, listing, redacted

_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_MASKED_BY_VALUE = {MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha}
_ALPHA_SQUARES, _ALPHA_SIDE = 5, 64


@dataclass(frozen=True)
class GdalCells:
    path: str
    has_mask: bool
    alpha: int | None  # the band's number

    def read(self, places: list[int], window: Window, handles: Handles) -> tuple[np.ndarray, np.ndarray | None]:
        numbers, valid = [place + 1 for place in places], None
        try:
            with handles.borrow(self.path) as dataset, remote_settings(self.path):
                values = dataset.read(numbers, window=window.ranges)
                if self.has_mask:
                    valid = dataset.read_masks(numbers, window=window.ranges) > 0
                elif self.alpha:
                    valid = dataset.read([self.alpha], window=window.ranges) > 0
        except RasterioError as error:
            raise GeoprepError(
                f"{self.path} is corrupt near row {window.top}, column {window.left} "
                f"({error.__cause__ or error}). Fetch or export it again."
            ) from None
        return values, valid


def from_gdal(path: str) -> Source:
    with open_file(path) as dataset, remote_settings(path):
        if dataset.count == 0:
            raise GeoprepError(f"{path} holds several grids. Give one of them: {listing(dataset.subdatasets)}")
        if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
            raise GeoprepError(f"{path} has ground control points but no grid. Rectify it first (gdalwarp).")
        if "complex" in dataset.dtypes[0]:
            raise GeoprepError(f"{path} holds complex numbers. Give their magnitude, or another real quantity.")
        crs, tags = parse_crs(dataset.crs or None), dataset.tags()
        if crs is None and "degrees_east" in tags.values():
            crs = parse_crs("EPSG:4326")  # what CF longitudes and latitudes without a datum mean
        alpha = dataset.count if _ends_in_alpha(dataset) else None
        tables = _class_tables(dataset)
        if CLASSES_TAG in tags:
            tables[0] = {int(code): name for code, name in json.loads(tags[CLASSES_TAG]).items()}, {}
        count = dataset.count - 1 if alpha else dataset.count
        palette = dataset.colormap(1) if dataset.colorinterp[0] == ColorInterp.palette else {}
        absolute = str(Path(path).absolute()) if Path(path).exists() else path
        has_mask = any(not _MASKED_BY_VALUE & set(flags) for flags in dataset.mask_flag_enums)
        return Source(
            name=redacted(path),
            path=absolute,
            grid=Grid(crs, dataset.transform, dataset.height, dataset.width),
            dtype=np.dtype(dataset.dtypes[0]),
            stored=tuple(_stored_band(dataset, place, tables[place][0]) for place in range(count)),
            cells=GdalCells(absolute, has_mask, alpha),
            block_shape=dataset.block_shapes[0],
            synthetic=SYNTHETIC_TAG in tags,
            colors=tables[0][1] | {code: "#" + bytes(color[:3]).hex() for code, color in palette.items()},
        )


def _stored_band(dataset: Any, place: int, class_names: dict[int, str]) -> StoredBand:
    tags = dataset.tags(place + 1)
    if dataset.units[place]:
        tags["units"] = dataset.units[place]
    if place == 0:
        tags = {key: value for key, value in dataset.tags().items() if key.lower() in ("positive", "units")} | tags
    name = dataset.descriptions[place] or f"band_{place + 1}"
    band = declared_band(name, tags, [dataset.nodatavals[place]], np.dtype(dataset.dtypes[place]))
    if class_names or dataset.colorinterp[place] == ColorInterp.palette:
        band = with_classes(band, class_names)
    elif band.assumed and dataset.colorinterp[place] in _COLOURS:
        band = replace(band, kind="colour", assumed=False)
    elif place == 0 and dataset.driver == "BAG":
        band = replace(band, kind="height", unit="m", sign="up", assumed=False)  # as the format requires
    elif place == 0:
        band = with_vertical_axis(band, dataset.crs)
    return StoredBand(band, place, dataset.scales[place], dataset.offsets[place])


def _class_tables(dataset: Any) -> list[tuple[dict[int, str], dict[int, str]]]:
    """rasterio shows neither category names nor attribute tables, but GDAL copies both into a VRT."""
    with MemoryFile(ext=".vrt") as file:
        rasterio.shutil.copy(dataset.opened if isinstance(dataset, RemoteDataset) else dataset, file.name, driver="VRT")
        root = ElementTree.fromstring(file.read().decode(errors="replace"))
    return [class_table(band) for band in root.iterfind("VRTRasterBand")]


def _ends_in_alpha(dataset: Any) -> bool:
    """GDAL marks any fourth band of bytes as alpha, near infrared too. A true one is opaque wherever it shows."""
    if dataset.count == 1 or dataset.colorinterp[-1] != ColorInterp.alpha:
        return False
    whole = Window(0, 0, dataset.height, dataset.width)
    rows, columns = (np.linspace(0, side, _ALPHA_SQUARES + 2)[1:-1].astype(int).tolist() for side in dataset.shape)
    squares = {Window(row, column, 1, 1).grown(_ALPHA_SIDE // 2).overlap(whole) for row in rows for column in columns}
    values = np.concatenate([dataset.read(dataset.count, window=square.ranges).ravel() for square in squares if square])
    shown = values[values > 0]
    return not len(shown) or bool(np.mean(shown == shown.max()) >= 0.5 and shown.max() in (1, 255, 65535))
