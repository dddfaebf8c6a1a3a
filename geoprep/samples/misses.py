"""Why no row of a table gave a patch, and what would mend that."""

import math

import numpy as np

from geoprep.raster.crs import crs_name
from geoprep.raster.grid import describe_bounds
from geoprep.raster.mosaic import Mosaic
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.samples.patches import REASONS, Verdict
from geoprep.survey.coordinates import Positions, could_be_degrees


def nothing_kept(positions: Positions, verdicts: np.ndarray, raster: Mosaic) -> GeoprepError:
    grid = raster.grid
    if (verdicts > Verdict.OUTSIDE).any():
        reasons = listing(f"{REASONS[code]}: {count:,}" for code, count in enumerate(np.bincount(verdicts)) if count)
        return GeoprepError(
            f"No row of {positions.table} gives a patch on {raster.name} ({grid.width} x {grid.height} cells; "
            f"{reasons}). Use a smaller --size or a lower --min-valid, or check the positions."
        )
    extent = f"{describe_bounds(grid.bounds)}, {crs_name(grid.crs)}"
    if positions.crs and grid.crs and not positions.crs.equals(grid.crs):
        seen = grid.bounds_in(positions.crs)
        extent += f"; that is {describe_bounds(seen)}" if all(map(math.isfinite, seen)) else ""
    remedy = "Check that the files belong together, and --crs."
    if raster.covers(*positions.swapped().on(grid, raster.name)).any():
        remedy = "They would fit with x and y swapped; exchange the two columns."
    elif positions.crs is None and could_be_degrees(positions.bounds) and not grid.geographic:
        remedy = "They look like degrees; if so, give --crs EPSG:4326."
    return GeoprepError(
        f"All points of {positions.table} are outside the raster. The points ({positions.summary}) span "
        f"{describe_bounds(positions.bounds)}. {raster.name} spans {extent}. {remedy}"
    )
