"""From stored numbers to values with one marker for no data."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from geoprep.raster.reading.fills import EXTREME
from geoprep.raster.reading.source import Source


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
            complete = low > -EXTREME and high < EXTREME and not low <= nodata <= high
            if source.unscaled:
                values = stored.astype(np.float32, copy=not complete)
            else:
                scales, offsets = np.array([(band.scale, band.offset) for band in source.stored]).T[..., None, None]
                values = (stored * scales + offsets).astype(np.float32)
            if not complete:
                values[(stored == nodata) | (stored >= EXTREME) | (stored <= -EXTREME)] = np.nan
        return values
