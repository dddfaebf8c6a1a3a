"""The grid on which a run maps a raster."""

from typing import Any

import numpy as np

from geoprep.raster.crs import Reprojection, crs_name, parse_crs, same_crs
from geoprep.raster.grid import Grid
from geoprep.raster.target import target_grid
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.progress import log
from geoprep_models.runs.run import Run

_SAME_SIZE = 0.02


def model_grid(run: Run, own: Grid, like: Any) -> Grid:
    """The raster's own grid, if its cells are of the size that the run learnt from; otherwise one whose cells are."""
    assert run.spec.cell_metres and run.facts.cell_size
    crs = parse_crs(run.facts.crs)
    res = run.facts.cell_size
    metres = np.array(run.spec.cell_metres)

    def suits(grid: Grid) -> bool:
        same_units = (same_crs(grid.crs, crs) or grid.crs is None) and np.allclose(grid.res, res, rtol=1e-6, atol=0)
        # Degrees are the same cells only at about the same latitude.
        tolerance = (0.1 if grid.geographic else np.inf) if same_units else _SAME_SIZE
        return bool((np.abs(np.array(grid.cell_metres) / metres - 1) <= tolerance).all())

    if like is not None:
        grid = target_grid(own, like)
        if not suits(grid) or not grid.north_up:
            raise GeoprepError("--like must be north up, with the run's cells of {:.4g} x {:.4g} m.".format(*metres))
        return grid
    if suits(own):
        return own
    if crs and own.crs and crs.is_projected and _serves(crs, own):
        grid = target_grid(own, crs=crs, res=res)
    else:
        grid = Grid.covering(own.crs, own.bounds, tuple(np.array(own.res) * metres / own.cell_metres))
    log.info(
        "Resampling from cells of %.4g x %.4g m to the run's %.4g x %.4g m, in %s.",
        *own.cell_metres,
        *metres,
        crs_name(grid.crs),
    )
    return grid


def _serves(crs: Any, grid: Grid) -> bool:
    """Whether a projection is meant for the place where a grid lies."""
    area = crs.area_of_use or (crs.coordinate_operation and crs.coordinate_operation.area_of_use)
    if not area:
        return same_crs(crs, grid.crs)
    middle = grid.to_world(np.array([grid.width / 2]), np.array([grid.height / 2]))
    longitude, latitude = Reprojection(grid.crs, parse_crs(4326))(*middle)
    return bool(area.west - 1 <= longitude[0] <= area.east + 1 and area.south - 1 <= latitude[0] <= area.north + 1)
