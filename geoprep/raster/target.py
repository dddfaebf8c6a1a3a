"""Choose the grid to work on."""

import math
from typing import Any

import numpy as np

from geoprep.raster.crs import crs_name, parse_crs
from geoprep.raster.grid import SNAP, Grid, coarsening
from geoprep.raster.mosaic import open_mosaic
from geoprep.raster.reading.opening import open_sources
from geoprep.runtime.arguments import as_list
from geoprep.runtime.errors import GeoprepError

MOST_CELLS = 200_000_000_000


def target_grid(own: Grid, like: Any = None, crs: Any = None, res: Any = None) -> Grid:
    """The grid of `like`; or `own` in another CRS or cell size, with edges on multiples of that size; or `own`."""
    if like is not None:
        if crs is not None or res is not None:
            raise GeoprepError("--like sets the CRS and the cell size, so leave out --crs and --res.")
        sources = open_sources(like)
        with open_mosaic(sources) as mosaic:
            return sources[0].grid if len(sources) == 1 else mosaic.grid
    if crs is None and res is None:
        return own
    system = own.crs if crs is None else parse_crs(crs)
    bounds = np.array(own.bounds_in(system))
    if not np.isfinite(bounds).all():
        raise GeoprepError(f"The sources do not fit in {crs_name(system)}. Choose another CRS, or use --like.")
    sizes = [float(size) for size in as_list(res)]
    if not sizes:
        side = math.sqrt(np.prod(bounds[2:] - bounds[:2]) / (own.width * own.height))
        sizes = [float(f"{side / coarsening(own, Grid.covering(system, tuple(bounds), (side, side))):.3g}")]
    if len(sizes) > 2 or not all(0 < size < math.inf for size in sizes):
        raise GeoprepError(f"--res is {res}; give one positive cell size, or a width and a height.")
    cell = np.array([sizes[0], sizes[-1]])
    low, high = np.floor(bounds[:2] / cell + SNAP), np.ceil(bounds[2:] / cell - SNAP)
    unit = system.axis_info[0].unit_name if system else "the raster's unit"
    if np.prod(high - low) > MOST_CELLS or (cell > bounds[2:] - bounds[:2]).all():
        raise GeoprepError(
            f"--res {sizes[0]:g} gives {high[0] - low[0]:,.0f} x {high[1] - low[1]:,.0f} cells; there must be more "
            f"than one, and at most {MOST_CELLS:.0e}. Its unit in {crs_name(system)} is the {unit}."
        )
    grid = Grid.covering(system, (*(low * cell), *(high * cell)), (float(cell[0]), float(cell[1])))
    return Grid(system, grid.transform, int(high[1] - low[1]), int(high[0] - low[0]))
