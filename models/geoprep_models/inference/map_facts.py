"""What a map records of where it came from."""

import contextlib

import numpy as np

from geoprep.raster.crs import Reprojection, parse_crs
from geoprep.raster.grid import Grid
from geoprep.runtime.command_lines import command_line
from geoprep.runtime.errors import GeoprepError
from geoprep_models.data.subsets import at_most
from geoprep_models.runs.run import Run

_MOST_SAMPLES = 3000


def commands_behind(run: Run) -> list[str]:
    """As far as the run records them, and its store can be found."""
    commands = []
    with contextlib.suppress(GeoprepError):
        header = run.store().header
        commands.append(command_line(header.kind, header.options | {"out": run.facts.store.path}))
    return [*commands, *run.facts.commands(str(run.path))]


def labels_on(grid: Grid, run: Run) -> list[list[float]]:
    """Some of the labels that the run learnt from, as (x, y), if they lie on the grid."""
    crs = parse_crs(run.facts.crs)
    if "x" not in run.split or (crs is None) != (grid.crs is None):
        return []
    labelled = np.flatnonzero(run.split["final"])
    labelled = labelled[at_most(len(labelled), _MOST_SAMPLES)]
    try:
        x, y = Reprojection(crs, grid.crs)(run.split["x"][labelled], run.split["y"][labelled])
    except GeoprepError:  # another planet
        return []
    column, row = grid.to_cells(x := grid.wrapped(x), y)
    return np.column_stack([x, y])[(column >= 0) & (column <= grid.width) & (row >= 0) & (row <= grid.height)].tolist()
