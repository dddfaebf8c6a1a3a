"""What a store records about the rasters that it was cut from."""

from dataclasses import replace
from typing import Any

import numpy as np

from geoprep.raster.crs import crs_text
from geoprep.raster.grid import Grid
from geoprep.raster.stack import Stack
from geoprep.runtime.arguments import as_list, display_name
from geoprep.store.schema import Header


def raster_header(kind: str, stack: Stack, grid: Grid, y: np.ndarray, /, **options: Any) -> Header:
    """`y` are the samples' northings: on a longitude/latitude grid, they decide the cell size in metres."""
    row = grid.to_cells(np.zeros(1), np.median(y, keepdims=True))[1]
    width, height = grid.metres_per_cell(row)
    header = Header(kind, crs_text(grid.crs), grid.res, (float(width[0]), float(height[0])), grid.geographic)
    return replace(
        header,
        bands=stack.band_names,
        height_unit=stack.height_unit,
        sources=stack.source_names,
        synthetic=any(source.synthetic for source in stack.base.sources),
        options={name: recorded(value) for name, value in options.items() if as_list(value) and value is not False},
    )


def recorded(value: Any) -> Any:
    """An option's value as JSON can hold it."""
    if isinstance(value, dict):
        return {key: recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [recorded(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, int | float) else str(value) if hasattr(value, "to_wkt") else display_name(value)
