"""netCDF variables on coordinate axes. GDAL misplaces those whose axes are unmarked or in another order than (y, x)."""

import re
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from geoprep.raster.crs import parse_crs
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.axes import transform_of
from geoprep.raster.reading.declarations import declared_band, unit_named, with_vertical_axis
from geoprep.raster.reading.gdal_files import from_gdal
from geoprep.raster.reading.handles import Handles, open_file
from geoprep.raster.reading.source import Source, StoredBand
from geoprep.runtime.errors import GeoprepError, listing

_LIBRARY = threading.RLock()  # the netCDF library serves one thread at a time
_AXIS_WORDS = {
    "x": r"x|[nr]?lon|long|longitude|east|eastings?|x_?(c|coord.*|utm)|projection_x_.*|degrees?_?e(ast)?",
    "y": r"y|[nr]?lat|latitude|north|northings?|y_?(c|coord.*|utm)|projection_y_.*|degrees?_?n(orth)?",
}


class _File:
    def __init__(self, path: str) -> None:
        with _LIBRARY:
            self.dataset: Any = netCDF4.Dataset(path)

    def close(self) -> None:
        with _LIBRARY:
            self.dataset.close()


@dataclass(frozen=True)
class NetcdfCells:
    path: str
    variable: str
    axes: tuple[int, int]  # the places of y and x among the dimensions; the others make the bands
    dtype: np.dtype

    def read(self, places: list[int], window: Window, handles: Handles) -> tuple[np.ndarray, np.ndarray | None]:
        with handles.borrow(self.path, _File) as file, _LIBRARY:
            variable = file.dataset[self.variable]
            variable.set_auto_scale(False)
            index = [slice(None)] * variable.ndim
            for axis, span in zip(self.axes, window.ranges, strict=True):
                index[axis] = slice(*span)
            try:
                cells = variable[tuple(index)]
            except RuntimeError as error:
                raise GeoprepError(f"{self.path} is corrupt ({error}). Fetch or export it again.") from None
        order = [axis for axis in range(cells.ndim) if axis not in self.axes] + list(self.axes)
        cells = cells.transpose(order).reshape(-1, window.height, window.width)[places]
        return np.ascontiguousarray(cells.data, self.dtype), ~cells.mask if np.ma.is_masked(cells) else None


def from_netcdf(path: str, part: str | None) -> Source | None:
    """None if the file is no netCDF of grids, as a Surfer or an old GMT `.grd` is not."""
    with _LIBRARY:
        try:
            dataset = netCDF4.Dataset(path)
        except OSError:
            return None
        with dataset:
            grids = _grids(dataset)
            if not grids:
                return None
            if part not in grids and (part or len(grids) > 1):
                problem = f"has no grid named {part!r}" if part else "holds several grids"
                raise GeoprepError(f"{path} {problem}. Give one of {listing(f'{path}:{name}' for name in grids)}.")
            return _source(path, grids[part or next(iter(grids))], part or "")


def _grids(group: Any) -> dict[str, Any]:
    variables = group.variables
    roles = (getattr(variable, role, "") for variable in variables.values() for role in ("coordinates", "bounds"))
    helpers = {name for names in roles for name in str(names).split()}
    grids = {
        name: variable
        for name, variable in variables.items()
        if variable.ndim >= 2 and getattr(variable.dtype, "kind", "U") in "iuf" and name not in helpers
    }
    return grids | {f"{name}/{key}": grid for name, sub in group.groups.items() for key, grid in _grids(sub).items()}


def _source(path: str, variable: Any, part: str) -> Source:
    name, absolute = f"{path}:{part}" if part else path, str(Path(path).absolute())
    inside = f"{variable.group().path}/{variable.name}".lstrip("/")
    in_gdal = f'netcdf:"{absolute}":{f"/{inside}" if "/" in inside else inside}'
    axes = _axes(variable)
    if axes is None:
        return _without_axes(name, absolute, part, variable, in_gdal)
    with open_file(in_gdal) as dataset:
        declared_crs = dataset.crs or None
    y, x = axes
    units = str(getattr(x, "units", ""))
    degrees = units.lower().startswith("degree") or getattr(x, "standard_name", "") == "longitude"
    rotated_pole = getattr(x, "standard_name", "") == "grid_longitude"
    crs = parse_crs(declared_crs or ("EPSG:4326" if degrees and not rotated_pole else None))
    centres = [np.ma.getdata(axis[:]) for axis in (x, y)]
    if degrees:
        centres[0] = np.unwrap(centres[0], period=360).astype(np.result_type(centres[0], np.float32))
    transform = transform_of(centres[0], centres[1], name)
    if unit_named(units) == "km" and (crs is None or crs.axis_info[0].unit_conversion_factor == 1):
        transform = transform.scale(1000) @ transform
    tags = {key: variable.getncattr(key) for key in variable.ncattrs()}
    dtype = np.dtype(variable.dtype).newbyteorder("=")
    markers = [marker for key in ("_FillValue", "missing_value") for marker in np.ravel(tags.get(key, []))]
    if str(tags.get("_Unsigned")).lower() == "true":
        dtype = np.dtype(f"u{dtype.itemsize}")
    count = variable.size // (x.size * y.size)
    names = [variable.name] if count == 1 else [f"{variable.name}_{place + 1}" for place in range(count)]
    bands = (declared_band(each, tags, [m for m in markers if m.dtype.kind in "iuf"], dtype) for each in names)
    scale, offset = float(tags.get("scale_factor", 1)), float(tags.get("add_offset", 0))
    row_axis, column_axis = (variable.dimensions.index(axis.dimensions[0]) for axis in axes)
    chunks = variable.chunking()
    if not isinstance(chunks, list):  # whole lines of the later axis lie together
        chunks = [size if axis == max(row_axis, column_axis) else 1 for axis, size in enumerate(variable.shape)]
    return Source(
        name=name,
        path=absolute,
        part=part,
        grid=Grid(crs, transform, y.size, x.size),
        dtype=dtype,
        stored=tuple(
            StoredBand(with_vertical_axis(band, declared_crs), place, scale, offset) for place, band in enumerate(bands)
        ),
        cells=NetcdfCells(absolute, inside, (row_axis, column_axis), dtype),
        block_shape=(chunks[row_axis], chunks[column_axis]),
    )


def _axes(variable: Any) -> tuple[Any, Any] | None:
    """The coordinates of y and x: as their attributes or names say, else those of the last two dimensions."""
    lines = [
        line
        for dimension in variable.get_dims()
        for line in dimension.group().variables.values()
        if line.dimensions == (dimension.name,) and line.size > 1
    ]
    lines.sort(key=lambda line: line.name not in line.dimensions)  # coordinate variables first
    y, x = (next((line for line in lines if _is_axis(line, axis)), None) for axis in "yx")
    if y is None or x is None or y.dimensions == x.dimensions:
        by_name = {line.name: line for line in lines}
        y, x = (by_name.get(dimension) for dimension in variable.dimensions[-2:])
    return None if y is None or x is None else (y, x)


def _is_axis(line: Any, axis: str) -> bool:
    words = (str(getattr(line, key, "")) for key in ("axis", "standard_name", "units", "name"))
    return any(re.fullmatch(_AXIS_WORDS[axis], word.lower()) for word in words)


def _without_axes(name: str, path: str, part: str, variable: Any, in_gdal: str) -> Source:
    """GDAL may have recorded a transform of its own."""
    source = from_gdal(in_gdal)
    if source.grid.transform.is_identity:
        raise GeoprepError(
            f"{name} has no coordinates along {' and '.join(variable.dimensions[-2:])}, so its cells cannot be placed. "
            "If its grid is curved, resample it onto a regular one first (gdalwarp -geoloc)."
        )
    return replace(source, name=name, path=path, part=part)
