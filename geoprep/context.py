"""The columns of a sample's context: its place, its bands, and the terrain around it at eight scales. Needs no GDAL."""

from collections.abc import Sequence
from dataclasses import dataclass

from geoprep.bands import Band, height_index

CONTEXT = "context"
SCALES = (1, 2, 3, 6, 13, 26, 51, 102)  # Gaussian deviations in cells, rounded: 0.8, and then doubling
TERRAIN = (
    "tpi",
    "relative_tpi",
    "relief",
    "slope",
    "northness",
    "eastness",
    "profile",
    "plan",
    "mean_slope",
    "texture",
)
# Metres from the planet's centre along three axes. float32 cannot hold one, so each is whole steps and a remainder.
POSITION = tuple(f"position_{axis}_{part}" for part in ("steps", "rest") for axis in "xyz")
POSITION_STEP = 1024


@dataclass(frozen=True)
class Predictor:
    name: str
    band: int
    scale: int = 0  # 0 is the band's value at the place itself


def predictors(bands: Sequence[Band]) -> list[Predictor]:
    """In the order of the columns, which end with `POSITION`.

    >>> [each.name for each in predictors([Band("echo")])][:3]
    ['echo', 'echo_mean_1', 'echo_mean_2']
    """
    heights = height_index(bands)
    found = [Predictor("height" if place == heights else band.name, place) for place, band in enumerate(bands)]
    for scale in SCALES:
        if heights is not None:
            found += [Predictor(f"{name}_{scale}", heights, scale) for name in TERRAIN]
        found += [Predictor(f"{bands[place].name}_mean_{scale}", place, scale) for place in measured(bands)]
    return found


def measured(bands: Sequence[Band]) -> list[int]:
    """The places of the further bands that can be averaged."""
    return [place for place, band in enumerate(bands) if band.kind != "category" and place != height_index(bands)]


def context_names(bands: Sequence[Band]) -> list[str]:
    return [*(predictor.name for predictor in predictors(bands)), *POSITION]
