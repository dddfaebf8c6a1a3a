"""Terrain attributes in square windows. Needs no GDAL.

Heights are (..., row, column), north up, with NaN for no data. A result has `window - 1` fewer rows and columns.
Gaps take no part, and a cell without a height has no attribute. With a window of 3 and no gaps, the definitions
are gdaldem's.
"""

from functools import cached_property

import numpy as np

from geoprep.runtime.jit import kernel

ATTRIBUTES = ("slope", "northness", "eastness", "curvature", "roughness", "ruggedness", "tpi", "hillshade")


@kernel
def _weighted_sums(values: np.ndarray, down: np.ndarray, across: np.ndarray, out: np.ndarray) -> None:
    columns = np.empty(values.shape[2])
    for n in range(out.shape[0]):
        for i in range(out.shape[1]):
            columns[:] = 0
            for k in range(len(down)):
                row, weight = values[n, i + k], down[k]
                for j in range(len(columns)):
                    columns[j] += weight * row[j]
            sums = out[n, i]
            sums[:] = 0
            for k in range(len(across)):
                shifted, weight = columns[k:], across[k]
                for j in range(len(sums)):
                    sums[j] += weight * shifted[j]


@kernel
def _ranges(values: np.ndarray, window: int, out: np.ndarray) -> None:
    low, high = np.empty((2, values.shape[2]), values.dtype)
    least, most = np.empty((2, out.shape[2]), values.dtype)
    for n in range(out.shape[0]):
        for i in range(out.shape[1]):
            low[:] = least[:] = np.inf
            high[:] = most[:] = -np.inf
            for k in range(window):
                row = values[n, i + k]
                for j in range(len(low)):  # NaN fails both comparisons
                    low[j] = row[j] if row[j] < low[j] else low[j]
                    high[j] = row[j] if row[j] > high[j] else high[j]
            for k in range(window):
                lows, highs = low[k:], high[k:]
                for j in range(len(least)):
                    least[j] = lows[j] if lows[j] < least[j] else least[j]
                    most[j] = highs[j] if highs[j] > most[j] else most[j]
            for j in range(len(least)):
                out[n, i, j] = most[j] - least[j]


class Neighbourhoods:
    """The attributes of one window width. `cell` is the width and height in metres, or columns of them by row."""

    def __init__(self, heights: np.ndarray, window: int, cell: tuple[float | np.ndarray, float | np.ndarray]) -> None:
        self._heights = np.ascontiguousarray(heights, np.float32)
        self._window, self._cell = window, cell
        self._centre = self._shifted(0, 0)
        self._known = ~np.isnan(self._heights)
        self._complete = bool(self._known.all())
        self._filled = self._heights if self._complete else np.where(self._known, self._heights, np.float32(0))

    def attribute(self, name: str) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            values = getattr(self, name)().astype(np.float32, copy=False)
        return values if self._complete else np.where(np.isnan(self._centre), np.float32(np.nan), values)

    def _shifted(self, down: int, across: int) -> np.ndarray:
        radius, (height, width) = self._window // 2, self._heights.shape[-2:]
        return self._heights[..., radius + down : height - radius + down, radius + across : width - radius + across]

    def _sums(self, values: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
        out = np.empty(self._centre.shape)
        _weighted_sums(values.reshape(-1, *values.shape[-2:]), down, across, out.reshape(-1, *out.shape[-2:]))
        return out

    def _box(self, values: np.ndarray) -> np.ndarray:
        return self._sums(values, np.ones(self._window), np.ones(self._window))

    @cached_property
    def _gradient(self) -> tuple[np.ndarray, np.ndarray]:
        """Rise per metre to the east and north of the best plane, with tent weights: Horn's method in a 3 x 3."""
        offset = np.arange(self._window, dtype=float) - self._window // 2
        tent = self._window // 2 + 1 - np.abs(offset)
        first, second = tent * offset, tent * offset**2
        east = self._sums(self._filled, tent, first)
        south = self._sums(self._filled, first, tent)
        if self._complete:
            spread = second.sum() * tent.sum()
            east, south = east / spread, south / spread
        else:
            known = self._known.astype(np.float32)
            total, z = self._sums(known, tent, tent), self._sums(self._filled, tent, tent)
            x, y = self._sums(known, tent, first) / total, self._sums(known, first, tent) / total
            # The small ridge leaves a lone cell, or a single line of cells, level across the unknown direction.
            xx = self._sums(known, tent, second) - total * x * x + 1e-8
            yy = self._sums(known, second, tent) - total * y * y + 1e-8
            xy = self._sums(known, first, first) - total * x * y
            xz = east - x * z
            yz = south - y * z
            determinant = xx * yy - xy * xy
            east, south = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
        return (east / self._cell[0]).astype(np.float32), (south / -self._cell[1]).astype(np.float32)

    @cached_property
    def _steepness(self) -> np.ndarray:
        east, north = self._gradient
        return np.sqrt(east * east + north * north)

    @cached_property
    def _neighbours(self) -> tuple[np.ndarray | float, np.ndarray]:
        """How many other cells of the window have a height, and their sum."""
        count = self._window**2 if self._complete else self._box(self._known.astype(np.float32))
        return np.maximum(count - 1, 1e-9), self._box(self._filled) - self._centre

    def slope(self) -> np.ndarray:
        """Degrees."""
        return np.arctan(self._steepness) * np.float32(180 / np.pi)

    def northness(self) -> np.ndarray:
        """The cosine of the downhill bearing; 0 on the level."""
        return np.where(self._steepness > 1e-7, -self._gradient[1] / self._steepness, 0)

    def eastness(self) -> np.ndarray:
        """The sine of the downhill bearing; 0 on the level."""
        return np.where(self._steepness > 1e-7, -self._gradient[0] / self._steepness, 0)

    def curvature(self) -> np.ndarray:
        """Minus the Laplacian across the window, per metre: positive on crests. An axis that meets a gap adds 0."""
        radius, twice = self._window // 2, 2 * self._centre.astype(float)
        across = (twice - self._shifted(0, -radius) - self._shifted(0, radius)) / (radius * self._cell[0]) ** 2
        down = (twice - self._shifted(-radius, 0) - self._shifted(radius, 0)) / (radius * self._cell[1]) ** 2
        return across + down if self._complete else np.nan_to_num(across) + np.nan_to_num(down)

    def roughness(self) -> np.ndarray:
        """The highest minus the lowest height."""
        out = np.empty(self._centre.shape, np.float32)
        _ranges(self._heights.reshape(-1, *self._heights.shape[-2:]), self._window, out.reshape(-1, *out.shape[-2:]))
        return out

    def ruggedness(self) -> np.ndarray:
        """Riley's index: the root of eight times the mean squared difference from the centre."""
        (count, total), centre = self._neighbours, self._centre.astype(float)
        squares = self._box(np.square(self._filled, dtype=float)) - centre * (2 * total - (count - 1) * centre)
        return np.where(count < 1, 0, np.sqrt(8 * np.maximum(squares, 0) / count))

    def tpi(self) -> np.ndarray:
        """The topographic (or bathymetric) position index: height above the mean of the other cells."""
        count, total = self._neighbours
        return np.where(count < 1, 0, self._centre - total / count)

    def hillshade(self) -> np.ndarray:
        """0 to 1, lit from the north-west at 45 degrees."""
        east, north = self._gradient
        return np.maximum((0.5**0.5 + 0.5 * (east - north)) / np.sqrt(1 + self._steepness**2), 0)


def same_size(heights: np.ndarray, name: str, window: int, cell: tuple[float, float]) -> np.ndarray:
    """An attribute for every cell of an array, treating all beyond its edges as a gap."""
    rim = [(0, 0)] * (heights.ndim - 2) + [(window // 2, window // 2)] * 2
    return Neighbourhoods(np.pad(heights, rim, constant_values=np.nan), window, cell).attribute(name)
