"""Sampling windows that differ from the source only by a shift, as most patches do. Nothing here is compiled."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from geoprep.raster.reading.lattice import Lattice

_CELLS_AT_ONCE = 1 << 17  # so that the steps' results stay in the processor's cache


def shift(lattice: Lattice, corners: np.ndarray, fill: float, out: np.ndarray) -> None:
    """Fill `out` with bilinear windows, whose top-left corners are (column, row) of the lattice."""
    _, bands, height, width = out.shape
    low = np.floor(corners)
    fractions = (corners - low).astype(np.float32)
    rim, step = int(fractions.any()), max(1, _CELLS_AT_ONCE // (bands * height * width))
    missed = np.ones(len(out), bool)
    for chosen, window in lattice.reads(low, low + np.array([width, height]) + rim):
        missed[chosen] = False
        squares = np.moveaxis(sliding_window_view(lattice.read(window), (height + rim, width + rim), (1, 2)), 0, 2)
        column, row = (low[chosen] - (window.left, window.top)).astype(np.intp).T
        for part in (slice(start, start + step) for start in range(0, len(chosen), step)):
            cells = squares[row[part], column[part]]
            out[chosen[part]] = _blended(cells, fractions[chosen[part]])[..., :height, :width] if rim else cells
    out[missed] = fill


def _blended(cells: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Move each window by its fractions of a cell. Its last row and column are spoilt."""
    flat = cells.reshape(len(cells), -1)  # one long row is several times faster than many short ones
    for distance, fraction in zip((1, cells.shape[-1]), fractions.T, strict=True):
        change = flat[:, distance:] - flat[:, :-distance]
        change *= fraction[:, None]
        if not fraction.all():
            change[fraction == 0] = 0  # a neighbour with no weight must not spread its gap
        flat[:, :-distance] += change
    return flat.reshape(cells.shape)
