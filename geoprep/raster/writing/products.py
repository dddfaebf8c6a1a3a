"""What a computed raster holds, and its overviews."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from geoprep.bands import Band
from geoprep.labels.legend import Legend
from geoprep.raster.grid import Grid
from geoprep.runtime.jit import kernel

_SMALLEST_OVERVIEW = 512


@dataclass(frozen=True)
class Product:
    """What a raster holds. Whole numbers are classes."""

    grid: Grid
    bands: Sequence[str]
    dtype: Any = np.float32
    nodata: float = np.nan
    legend: Legend = field(default_factory=Legend)
    synthetic: bool = False
    declared: Sequence[Band] = ()  # what the file is to say of its bands
    tags: dict[str, str] = field(default_factory=dict)
    most_overviews: int = 8  # so that blocks of 256 cells halve without remainder

    @property
    def raw_bytes(self) -> int:
        return len(self.bands) * self.grid.height * self.grid.width * np.dtype(self.dtype).itemsize

    def overviews(self, block: np.ndarray) -> list[np.ndarray]:
        """A block and its halvings: the mean of each 2 x 2 of measurements, or the commonest class."""
        levels = [block]
        while (
            len(levels) <= self.most_overviews
            and max(self.grid.height, self.grid.width) > _SMALLEST_OVERVIEW << len(levels) - 1
        ):
            bands, height, width = levels[-1].shape
            half = np.empty((bands, (height + 1) // 2, (width + 1) // 2), block.dtype)
            if block.dtype.kind == "f":
                _halve_measurements(levels[-1], half)
            else:
                _halve_classes(levels[-1], block.dtype.type(self.nodata), half)
            levels.append(half)
        return levels


@kernel
def _halve_measurements(cells: np.ndarray, out: np.ndarray) -> None:
    for band in range(out.shape[0]):
        for i in range(out.shape[1]):
            upper, lower = cells[band, 2 * i], cells[band, min(2 * i + 1, cells.shape[1] - 1)]
            for j in range(out.shape[2]):
                right, total, count = min(2 * j + 1, len(upper) - 1), 0.0, 0
                for value in (upper[2 * j], upper[right], lower[2 * j], lower[right]):
                    if not np.isnan(value):
                        total, count = total + value, count + 1
                out[band, i, j] = total / count


@kernel
def _halve_classes(cells: np.ndarray, fill: int, out: np.ndarray) -> None:
    for band in range(out.shape[0]):
        for i in range(out.shape[1]):
            upper, lower = cells[band, 2 * i], cells[band, min(2 * i + 1, cells.shape[1] - 1)]
            for j in range(out.shape[2]):
                right = min(2 * j + 1, len(upper) - 1)
                a, b, c, d = upper[2 * j], upper[right], lower[2 * j], lower[right]
                best, most = fill, 0
                for code in (a, b, c, d):
                    votes = (code != fill) * (int(code == a) + int(code == b) + int(code == c) + int(code == d))
                    if votes > most:
                        best, most = code, votes
                out[band, i, j] = best
