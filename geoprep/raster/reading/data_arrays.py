"""Rasters held by xarray."""

from typing import Any

import numpy as np
import rioxarray  # noqa: F401  (registers the .rio accessor)
from affine import Affine

from geoprep.raster.crs import parse_crs
from geoprep.raster.grid import Grid
from geoprep.raster.reading.axes import transform_of
from geoprep.raster.reading.declarations import KIND_TAG, declared_band, with_vertical_axis
from geoprep.raster.reading.source import ArrayCells, Source, StoredBand
from geoprep.runtime.arguments import as_list
from geoprep.runtime.errors import GeoprepError

_OF_EACH_BAND = ("units", "positive", "standard_name", KIND_TAG)


def from_data_array(array: Any) -> Source:
    if not hasattr(array, "rio") or getattr(array, "ndim", 0) not in (2, 3):
        raise GeoprepError(f"A {type(array).__name__} is not a raster. Give a path or a 2-D or 3-D DataArray.")
    rio, attrs = array.rio, array.attrs
    if rio.x_dim not in array.coords and "GeoTransform" not in array.coords.get(rio.grid_mapping, array).attrs:
        raise GeoprepError("The DataArray has no x and y coordinates. Open it with rioxarray.open_rasterio.")
    name = f"<DataArray {array.name}>" if array.name else "<DataArray>"
    stack = array.variable.transpose(..., rio.y_dim, rio.x_dim)
    if array.dtype == bool:
        stack = stack.astype(np.uint8)
    if stack.ndim == 2:
        stack = stack.data[None]
    count = stack.shape[0]
    names = as_list(attrs.get("long_name"))
    if len(names) != count:
        names = [f"band_{place + 1}" for place in range(count)]
    scales = np.broadcast_to(attrs.get("scales", attrs.get("scale_factor", 1.0)), count).tolist()
    offsets = np.broadcast_to(attrs.get("offsets", attrs.get("add_offset", 0.0)), count).tolist()
    bands = [declared_band(names[place], _tags(attrs, place), [rio.nodata], stack.dtype) for place in range(count)]
    bands[0] = with_vertical_axis(bands[0], rio.crs)
    stored = tuple(StoredBand(band, place, scales[place], offsets[place]) for place, band in enumerate(bands))
    grid = Grid(parse_crs(rio.crs), _transform(array, name), rio.height, rio.width)
    return Source(name, grid, stack.dtype, stored, ArrayCells(stack))


def _tags(attrs: dict[str, Any], place: int) -> dict[str, Any]:
    """A single value is the first band's, as rioxarray reads it."""
    tags = {key: values[place] for key in _OF_EACH_BAND if place < len(values := as_list(attrs.get(key)))}
    flags = {
        "flag_values": np.ravel(attrs.get("flag_values", [])).tolist(),
        "flag_meanings": attrs.get("flag_meanings"),
    }
    return tags | flags


def _transform(array: Any, name: str) -> Affine:
    """The recorded transform, unless slicing has moved the coordinates away from it."""
    rio = array.rio
    recorded = rio.transform()
    if recorded.b or recorded.d or rio.x_dim not in array.coords:
        return recorded
    if min(rio.shape) > 1:
        measured = transform_of(array[rio.x_dim].values, array[rio.y_dim].values, name)
    else:
        measured = rio.transform(recalc=True)
    return recorded if recorded.almost_equals(measured, precision=abs(recorded.a) * 1e-7) else measured
