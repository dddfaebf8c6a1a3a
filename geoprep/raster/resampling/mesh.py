"""Where output cells fall in a source: exact at a mesh of nodes, interpolated between them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geoprep.raster.crs import Reprojection
from geoprep.raster.grid import Grid

TOLERANCE = 0.001  # source cells


class Mesh(NamedTuple):
    windows: np.ndarray
    step: int
    nodes: np.ndarray  # (window, column or row, node row, node column)


def meshes(target: Grid, corners: np.ndarray, shape: tuple[int, int], source: Grid) -> Iterator[Mesh]:
    """Meshes for windows of `target`, given their top-left corners as (column, row).

    Each window gets the coarsest step that keeps it within the tolerance, whatever other windows come with it.
    """
    reproject = Reprojection(target.crs, source.crs)

    def locate(windows: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        column, row = np.broadcast_arrays(
            corners[windows, 0, None, None] + 0.5 + columns, corners[windows, 1, None, None] + 0.5 + rows[:, None]
        )
        x, y = reproject(*target.to_world(column, row))
        # Longitudes follow on from the window's centre, so that none jumps by 360 inside a window.
        if source.geographic:
            centre = x[:, len(rows) // 2, len(columns) // 2, None, None]
            with np.errstate(invalid="ignore"):
                followed = x - 360 * np.rint((x - source.wrapped(centre)) / 360)
            x = np.where(np.isfinite(centre), followed, source.wrapped(x))
        return np.stack(source.to_cells(x, y), axis=1)

    span = 1 << (max(shape) - 1).bit_length()
    probe = locate(np.arange(len(corners)), np.linspace(0, span, 3), np.linspace(0, span, 3))
    with np.errstate(invalid="ignore", divide="ignore"):
        bend = sum(np.abs(np.diff(probe, 2, axis=axis)).max(axis=(1, 2, 3)) / 2 for axis in (2, 3))
        # The error falls fourfold each time the step is halved; the factor 2 allows for uneven bending.
        halvings = np.ceil(np.log2(np.maximum(2 * bend / TOLERANCE, 1)) / 2)
    steps = np.maximum(span >> np.nan_to_num(halvings, nan=30, posinf=30).astype(int), 1)
    for step in np.unique(steps).tolist():
        windows = np.flatnonzero(steps == step)
        rows, columns = (np.arange(0, side + step, step) for side in shape)
        yield Mesh(windows, step, locate(windows, rows, columns))
