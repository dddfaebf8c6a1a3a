"""From stored numbers to values with one marker for no data."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from geoprep.raster.kernels import to_measurements
from geoprep.raster.source import Source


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
        if stored.dtype == np.float32:
            with np.errstate(over="ignore"):
                nodata = float(np.float32(nodata))
        else:
            # Widening first means that one compiled kernel serves all the small types.
            stored = stored.astype(np.float32 if stored.dtype.itemsize <= 2 else np.float64)
        out = np.empty(stored.shape, np.float32)
        for band, (scale, offset) in enumerate(zip(source.scales, source.offsets, strict=True)):
            to_measurements(stored[band].ravel(), nodata, float(scale), float(offset), out[band].ravel())
        return out
