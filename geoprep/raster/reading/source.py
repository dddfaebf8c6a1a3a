"""One raster, from a file or from memory, described from its header and read raw."""

import contextlib
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
from affine import Affine
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError

from geoprep.raster.crs import parse_crs, vertical_unit
from geoprep.raster.grid import Grid, Window, describe_bounds
from geoprep.raster.reading.finding import raster_files
from geoprep.raster.reading.handles import Handles, gdal_settings, open_file, remote_settings
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, listing, redacted

if TYPE_CHECKING:
    from xarray import DataArray

type RasterLike = PathLike | DataArray
SYNTHETIC_TAG = "GEOPREP_SYNTHETIC"
CLASSES_TAG = "GEOPREP_CLASSES"
MAP_TAG = "GEOPREP_MAP"


@dataclass(frozen=True, eq=False)
class Source:
    """South-up rasters are turned north up here, so nothing downstream treats them differently."""

    name: str
    grid: Grid
    dtype: np.dtype
    band_names: tuple[str, ...]
    nodata: float | None
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    block_shape: tuple[int, int]
    path: str = ""
    array: Any = None
    flipped: bool = False
    has_mask: bool = False
    synthetic: bool = False
    unit: str = ""
    colors: dict[int, str] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)

    @property
    def unscaled(self) -> bool:
        """Whether the stored numbers are the values themselves."""
        return set(self.scales) == {1} and not any(self.offsets)

    @property
    def location(self) -> str:
        """The name, as an absolute path if it is a file's."""
        return str(Path(self.path).resolve()) if self.path and Path(self.path).exists() else self.name

    def read(self, window: Window, handles: Handles) -> tuple[np.ndarray, np.ndarray | None]:
        """Stored values as (band, row, column), and the mask or alpha band (0 is no data) if there is one."""
        if self.flipped:
            window = window._replace(top=self.grid.height - window.bottom)
        mask = None
        if self.array is not None:
            values = np.asarray(window.of(self.array))
        else:
            try:
                with handles.borrow(self.path) as dataset, remote_settings(self.path):
                    values = dataset.read(list(range(1, len(self.band_names) + 1)), window=window.ranges)
                    if self.has_mask:
                        mask = dataset.read_masks(1, window=window.ranges)
            except RasterioError as error:
                raise GeoprepError(
                    f"{self.name} is corrupt near row {window.top}, column {window.left} "
                    f"({error.__cause__ or error}). Fetch or export it again."
                ) from None
        if self.flipped:
            return values[:, ::-1], None if mask is None else mask[::-1]
        return values, mask


def open_sources(rasters: Any, crs: Any = None) -> list[Source]:
    """Describe files, folders, zip archives, patterns and DataArrays. `crs` replaces their own CRS."""
    sources = []
    for raster in as_list(rasters):
        if isinstance(raster, str | os.PathLike):
            with gdal_settings():  # else rasterio sets up GDAL anew for each file
                sources += [_from_file(path) for path in raster_files(os.fspath(raster))]
        else:
            sources.append(_from_array(raster))
    if not sources:
        raise GeoprepError("No raster was given.")
    if crs is not None:
        sources = [replace(source, grid=replace(source.grid, crs=parse_crs(crs))) for source in sources]
    for source in sources:
        _check_degrees(source)
    return [_north_up(source) for source in sources]


def _from_file(path: str) -> Source:
    with open_file(path) as dataset, remote_settings(path):
        if dataset.count == 0:
            raise GeoprepError(f"{path} holds several grids. Give one of them: {listing(dataset.subdatasets)}")
        if dataset.transform.is_identity and (dataset.gcps[0] or dataset.rpcs):
            raise GeoprepError(f"{path} has ground control points but no grid. Rectify it first (gdalwarp).")
        count = dataset.count - (dataset.count > 1 and dataset.colorinterp[-1] == ColorInterp.alpha)
        crs, tags = parse_crs(dataset.crs or None), dataset.tags()
        if crs is None and "degrees_east" in tags.values():
            crs = parse_crs("EPSG:4326")  # what CF longitudes and latitudes without a datum mean
        palette = dataset.colormap(1) if dataset.colorinterp[0] == ColorInterp.palette else {}
        return Source(
            name=redacted(path),
            path=str(Path(path).absolute()) if Path(path).exists() else path,
            grid=Grid(crs, dataset.transform, dataset.height, dataset.width),
            dtype=np.dtype(dataset.dtypes[0]),
            band_names=tuple(name or f"band_{band + 1}" for band, name in enumerate(dataset.descriptions[:count])),
            nodata=dataset.nodata,
            scales=dataset.scales[:count],
            offsets=dataset.offsets[:count],
            block_shape=dataset.block_shapes[0],
            has_mask=MaskFlags.per_dataset in dataset.mask_flag_enums[0] or count < dataset.count,
            synthetic=SYNTHETIC_TAG in tags,
            unit=dataset.units[0] or vertical_unit(dataset.crs),
            names=_class_names(path, tags),
            colors={code: "#{:02x}{:02x}{:02x}".format(*color[:3]) for code, color in palette.items()},
        )


def _class_names(path: str, tags: dict[str, str]) -> dict[int, str]:
    if CLASSES_TAG in tags:
        return {int(code): name for code, name in json.loads(tags[CLASSES_TAG]).items()}
    with contextlib.suppress(OSError, ElementTree.ParseError):
        categories = ElementTree.parse(f"{path}.aux.xml").iterfind("PAMRasterBand[@band='1']/CategoryNames/Category")
        return {code: category.text for code, category in enumerate(categories) if category.text}
    return {}


def _from_array(array: Any) -> Source:
    import rioxarray  # noqa: F401  (registers the .rio accessor)

    if not hasattr(array, "rio") or getattr(array, "ndim", 0) not in (2, 3):
        raise GeoprepError(f"A {type(array).__name__} is not a raster. Give a path or a 2-D or 3-D DataArray.")
    rio = array.rio
    if rio.x_dim not in array.coords and "GeoTransform" not in array.coords.get(rio.grid_mapping, array).attrs:
        raise GeoprepError("The DataArray has no x and y coordinates. Open it with rioxarray.open_rasterio.")
    stack = array.variable.transpose(..., rio.y_dim, rio.x_dim)
    if stack.ndim == 2:
        stack = stack.data[None]
    count = stack.shape[0]
    names = as_list(array.attrs.get("long_name"))
    return Source(
        name=f"<DataArray {array.name}>" if array.name else "<DataArray>",
        array=stack,
        grid=Grid(parse_crs(rio.crs), _array_transform(rio), rio.height, rio.width),
        dtype=array.dtype,
        band_names=tuple(names) if len(names) == count else tuple(f"band_{band + 1}" for band in range(count)),
        nodata=None if rio.nodata is None else float(rio.nodata),
        scales=tuple(np.broadcast_to(array.attrs.get("scales", array.attrs.get("scale_factor", 1.0)), count)),
        offsets=tuple(np.broadcast_to(array.attrs.get("offsets", array.attrs.get("add_offset", 0.0)), count)),
        block_shape=(1024, 1024),
        unit=str(next(iter(as_list(array.attrs.get("units"))), "")) or vertical_unit(rio.crs),
    )


def _array_transform(rio: Any) -> Affine:
    """The recorded transform, unless slicing has moved the coordinates away from it."""
    recorded = rio.transform()
    if recorded.b or recorded.d:
        return recorded
    measured = rio.transform(recalc=True)
    return recorded if recorded.almost_equals(measured, precision=abs(recorded.a) * 1e-7) else measured


def _north_up(source: Source) -> Source:
    t, grid = source.grid.transform, source.grid
    if t.b or t.d or t.e < 0:
        return source
    upright = Affine(t.a, 0, t.c, 0, -t.e, t.f + t.e * grid.height)
    return replace(source, grid=replace(grid, transform=upright), flipped=True)


def _check_degrees(source: Source) -> None:
    west, south, east, north = source.grid.bounds
    slack = max(source.grid.res)
    if source.grid.geographic and (max(-south, north) > 90 + slack or max(-west, east) > 720):
        raise GeoprepError(
            f"{source.name} is marked as longitude and latitude but spans {describe_bounds(source.grid.bounds)}. "
            "Give its real CRS with --raster-crs, or --raster-crs local."
        )
