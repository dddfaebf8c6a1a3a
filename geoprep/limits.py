"""Where a model's knowledge stops: the ground that its labels lay on. Needs no GDAL."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geoprep.bands import Band, height_index
from geoprep.labels.legend import Legend

MAPPED, LAND, HEIGHT, MISSING_LAYER, NEW_CATEGORY, OUTSIDE_AREA = range(6)
LEFT_OUT = Legend.of(
    [
        "Above sea level",
        "Beyond the labelled heights",
        "A layer has no data",
        "A category with no label",
        "Outside --area",
    ],
    range(1, 6),
    ["#c9b48a", "#7b6aa8", "#d55e00", "#cc79a7", "#bbbbbb"],
)
_STRAYS = 0.01  # the share of labels that may be misplaced on land
_COASTAL_STRAYS = 0.1  # on coarse cells, more labels near a coast seem to be on land
DRYING_HEIGHT = 5  # metres; tidal flats lie no higher above the datum


@dataclass(frozen=True)
class Limits:
    """Heights are metres, positive up unless the raster does not say which way it points."""

    heights: tuple[float, float] | None  # of the labels
    sea: int  # the sign of heights under water, if the labels are all there; else 0
    codes: dict[int, list[float]]  # of each band of categories, under the labels

    @classmethod
    def of(cls, bands: Sequence[Band], values: Sequence[np.ndarray]) -> Limits:
        """From each band's values at the labels."""
        known, place = [each[np.isfinite(each)] for each in values], height_index(bands)
        codes = {at: np.unique(known[at]).tolist() for at, band in enumerate(bands) if band.kind == "category"}
        if place is None or not len(known[place]):
            return cls(None, 0, codes)
        heights = known[place] * bands[place].upward_metres
        maybe_depths = not bands[place].sign and np.mean(heights < 0) <= _STRAYS
        strays = _COASTAL_STRAYS if heights.max() > DRYING_HEIGHT else _STRAYS
        sea = -1 if np.mean(heights >= 0) <= strays else 1 if maybe_depths else 0
        return cls((float(heights.min()), float(heights.max())), sea, codes)

    @property
    def mapped_heights(self) -> tuple[float, float]:
        """The labels' range and a quarter more at each end; near zero, half of the height there."""
        if self.heights is None:
            return -np.inf, np.inf
        low, high = self.heights
        below, above = (
            max(min((high - low) / 4, abs(end) / 2), (high - low) / 20, abs(end) / 20, 1) for end in self.heights
        )
        return low - below, high + above

    def reasons(self, bands: Sequence[Band], values: np.ndarray) -> np.ndarray:
        """Why each place is left out, or MAPPED. `values` have the bands on their first axis."""
        reasons = np.zeros(values.shape[1:], np.uint8)
        for place, codes in self.codes.items():
            reasons[~np.isin(values[place], codes)] = NEW_CATEGORY
        reasons[np.isnan(values).any(axis=0)] = MISSING_LAYER
        if (at := height_index(bands)) is not None:
            heights, (low, high) = values[at] * np.float32(bands[at].upward_metres), self.mapped_heights
            reasons[(heights < low) | (heights > high)] = HEIGHT
            reasons[heights * self.sea < 0] = LAND
        return reasons
