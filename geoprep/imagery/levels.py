"""Frames of more than 8 bits, and the one scale that takes a whole folder of them to 0 to 255."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geoprep.runtime.errors import GeoprepError, listing

_FULL_SCALES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_FILL_VALUES = (-(2**31), -999999, -99999, -32768, -32767, -9999, -999, 9999, 32767, 65535, 99999, 2**31 - 1)
_LEAST_CONTRAST = 0.25  # values that span less of their usual scale are stretched
_OPENING = threading.Lock()  # opening a file changes the process's warning filters


@dataclass(frozen=True)
class DeepFrame:
    values: np.ndarray  # (row, column, band): uint16 counts, or float32 measurements
    gaps: np.ndarray  # where there is no data

    @property
    def extent(self) -> Extent | None:
        """None if the frame has no data."""
        known = self.values[~self.gaps] if self.gaps.any() else self.values
        return Extent(float(known.min()), float(known.max()), known.dtype.kind == "u") if known.size else None


class Extent(NamedTuple):
    low: float
    high: float
    counts: bool  # a sensor's unsigned integers


def read_deep(path: Path, most_pixels: int) -> DeepFrame | None:
    """By GDAL, since Pillow cuts deep colour to 8 bits and knows no nodata. None if the file is corrupt."""
    from rasterio.errors import RasterioError  # 8-bit photos need no GDAL, which is slow to load

    from geoprep.raster.reading.handles import open_file

    try:
        with _OPENING:
            file = open_file(str(path))
    except GeoprepError:
        return None
    with file:
        meanings = [meaning.name for meaning in file.colorinterp]
        count = 3 if meanings[:3] == ["red", "green", "blue"] else file.count - meanings.count("alpha")
        if count not in (1, 3) or "complex" in file.dtypes[0]:
            raise GeoprepError(f"{path} has {count} bands of {file.dtypes[0]}, so it is no photo. Use geoprep tiles.")
        if file.width * file.height > most_pixels:
            raise GeoprepError(f"{path} has more pixels than the limit of {most_pixels:,}. Shrink it.")
        try:
            bands = file.read(list(range(1, count + 1)), masked=True)
        except RasterioError:
            return None
    values, gaps = np.moveaxis(bands.data, 0, -1), np.moveaxis(np.ma.getmaskarray(bands), 0, -1)
    if values.dtype in (np.uint8, np.uint16):
        return DeepFrame(values.astype(np.uint16), gaps | _stuck_counts(values))
    gaps = gaps | ~(np.abs(values.astype(np.float64)) < 1e30)
    return DeepFrame(np.where(gaps, 0, values).astype(np.float32), gaps | _undeclared_fill(values, gaps))


def _stuck_counts(values: np.ndarray) -> np.ndarray:
    """65535 among counts of at most 14 bits is a fill value or a hot pixel."""
    stuck = values == _FULL_SCALES[-1]
    if not stuck.any() or stuck.all():
        return np.zeros_like(stuck)
    rest = values[~stuck]
    return stuck & (rest.min() < rest.max() <= _FULL_SCALES[-2])


def _undeclared_fill(values: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The usual fill values, where they stand well apart from all others."""
    suspect = np.isin(values, _FILL_VALUES) & ~gaps
    rest = values[~suspect & ~gaps]
    if not suspect.any() or not rest.size:
        return suspect
    low, high = float(rest.min()), float(rest.max())
    margin = (high - low) / 10
    return suspect & ((values < low - margin) | (values > high + margin))


@dataclass(frozen=True)
class Levels:
    """Which values become black and white. 8-bit images are never scaled."""

    full_scales: tuple[int, ...] = ()  # counts run from 0 to the least of these that holds their frame
    span: tuple[float, float] | None = None  # of measurements, and of counts if there are no full scales

    @classmethod
    def of(cls, extents: Sequence[Extent]) -> Levels:
        measured = [extent for extent in extents if not extent.counts]
        full_scales = _full_scales([extent.high for extent in extents if extent.counts])
        if len(full_scales) == 1 and not measured:
            low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
            if 0 < high - low < _LEAST_CONTRAST * full_scales[0]:  # such as heights, or a thermal camera's counts
                return cls(span=(low, high))
        return cls(full_scales, _span(measured))

    @classmethod
    def fixed(cls, pixel_range: Sequence[float], extents: Sequence[Extent]) -> Levels:
        if len(pixel_range) != 2 or not -math.inf < pixel_range[0] < pixel_range[1] < math.inf:
            raise GeoprepError(f"--pixel-range is {listing(pixel_range)}; give two numbers, the lower one first.")
        low, high = map(float, pixel_range)
        middles = [(extent.low + extent.high) / 2 for extent in extents]
        outside = [middle for middle in middles if not low <= middle <= high]
        if 2 * len(outside) > len(middles):
            raise GeoprepError(
                f"Most frames lie outside the pixel range of {low:g} to {high:g} (one is around {outside[0]:g}). "
                "Make the store again with such frames in it, or with a --pixel-range that holds them."
            )
        return cls(span=(low, high))

    @property
    def ranges(self) -> list[tuple[float, float]]:
        counted = [(0.0, float(top)) for top in self.full_scales]
        return [*counted, self.span] if self.span else counted

    @property
    def notes(self) -> list[str]:
        if not self.ranges:
            return []
        shown = " or ".join(f"{low:.7g} to {high:.7g}" for low, high in self.ranges)
        return [f"Pixels of more than 8 bits were scaled from {shown}, to 0 to 255."]

    @property
    def provenance(self) -> dict[str, list[float]]:
        """The option that would scale other frames alike, if one range served for all."""
        return {"pixel_range": list(self.ranges[0])} if len(self.ranges) == 1 else {}

    def scaled(self, frame: DeepFrame) -> np.ndarray:
        """uint8 (row, column[, band]), black in the gaps."""
        low, high = self.span or (0.0, 1.0)
        extent = frame.extent
        if extent and extent.counts and self.full_scales:
            low, high = 0, next((top for top in self.full_scales if extent.high <= top), self.full_scales[-1])
        shares = (frame.values.astype(np.float32) - np.float32(low)) / np.float32(high - low)
        pixels = np.where(frame.gaps, 0, np.rint(255 * shares.clip(0, 1))).astype(np.uint8)
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _full_scales(peaks: list[float]) -> tuple[int, ...]:
    """That of the brightest frame, so that a dark frame stays dark.

    Where the frames that need fewer bits mostly saturate at exactly that depth, they are another sensor's.
    """
    needed = np.array(_FULL_SCALES)[np.searchsorted(_FULL_SCALES, peaks)]
    saturated = needed == peaks
    return tuple(int(top) for top in np.unique(needed) if top == needed.max() or saturated[needed == top].mean() >= 0.5)


def _span(extents: list[Extent]) -> tuple[float, float] | None:
    """From the least value to the greatest; or 0 to 1, if that holds them without leaving them dark."""
    if not extents:
        return None
    low, high = min(extent.low for extent in extents), max(extent.high for extent in extents)
    if low >= 0 and high <= 1 and (high - low >= _LEAST_CONTRAST or high == low):
        return 0.0, 1.0
    return (low, high) if high > low else (low - abs(low), high + abs(high))
