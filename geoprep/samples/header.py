"""What a store records about the rasters that it was cut from."""

from dataclasses import replace

import numpy as np

from geoprep.bands import height_index
from geoprep.raster.crs import crs_text
from geoprep.raster.grid import Grid
from geoprep.raster.stack import Stack
from geoprep.runtime.options import Options
from geoprep.store.schema import Header


def raster_header(kind: str, stack: Stack, grid: Grid, y: np.ndarray, options: Options) -> Header:
    """`y` are the samples' northings: on a longitude/latitude grid, they decide the cell size in metres."""
    row = grid.to_cells(np.zeros(1), np.median(y, keepdims=True))[1]
    width, height = grid.metres_per_cell(row)
    header = Header(kind, crs_text(grid.crs), grid.res, (float(width[0]), float(height[0])), grid.geographic)
    return replace(
        header,
        bands=stack.band_names,
        band_info=stack.bands,
        height_unit=stack.bands[height_index(stack.bands) or 0].unit or "m",
        sources=stack.source_names,
        synthetic=stack.synthetic,
        options=options.provenance,
        notes=stack.notes(grid),
    )
