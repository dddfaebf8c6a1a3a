"""From stored numbers to values with one marker for no data."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from geoprep.raster.reading.source import Source

_EXTREME = 1e38  # any value this large is some program's marker for no data


class Decoder(Protocol):
    @property
    def dtype(self) -> np.dtype: ...

    @property
    def fill(self) -> float: ...

    def __call__(self, stored: np.ndarray, source: Source) -> np.ndarray: ...


@dataclass(frozen=True)
class Measurements:
    """float32 in the raster's own units, after scale and offset. NaN is no data."""

    dtype: np.dtype = np.dtype(np.float32)  # noqa: RUF009
    fill: float = np.nan

    def __call__(self, stored: np.ndarray, source: Source) -> np.ndarray:
        nodata = np.nan if source.nodata is None else source.nodata
        with np.errstate(over="ignore", invalid="ignore"):
            # A Python float is compared at the precision of a float raster.
            low, high = stored.min(), stored.max()
            complete = low > -_EXTREME and high < _EXTREME and not low <= nodata <= high
            if source.unscaled:
                values = stored.astype(np.float32, copy=not complete)
            else:
                scales, offsets = np.array([source.scales, source.offsets], float)[..., None, None]
                values = (stored * scales + offsets).astype(np.float32)
            if not complete:
                values[(stored == nodata) | (stored >= _EXTREME) | (stored <= -_EXTREME)] = np.nan
        return values
