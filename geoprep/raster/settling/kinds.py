"""The kind of each band that neither the options nor the header settle, and gaps that only the user can name."""

import re
from collections.abc import Sequence

import numpy as np

from geoprep.bands import METRES, Band, Kind
from geoprep.raster.reading.fills import is_cliff
from geoprep.raster.reading.glimpses import Glimpse
from geoprep.raster.reading.source import Source
from geoprep.raster.settling.patterns import Pattern, pattern_of
from geoprep.runtime.errors import GeoprepError

_HEIGHT_NAMES = re.compile(r"elev|depth|bathy|height|altitude|topo(?!graphic_)|(^|[^a-z])(dem|dtm|dsm|z)($|[^a-z])")
_MEASURE_NAMES = re.compile(
    r"slope|aspect|northness|eastness|curvature|rough|rug[go]|hillshade|backscatter|intensity|uncertainty|error"
    r"|reflectance|(^|[^a-z])(tpi|bpi|tri|ndvi|nir|swir|red|green|blue|b\d+a?)($|[^a-z])"
)
_DOUBTFUL_FILLS = (0, 255, -99, -128)


def place_of_heights(source: Source, bands: Sequence[Band]) -> int | None:
    """Which band of the main raster is the DEM: one declared so, else one named so, else the first if it may be."""
    names = [band.name.lower() for band in bands]
    open_places = [
        place
        for place, band in enumerate(bands)
        if band.assumed and band.unit in ("", *METRES) and not _MEASURE_NAMES.search(names[place])
    ]
    declared = [place for place, band in enumerate(bands) if band.kind == "height"]
    named = [place for place in open_places if _HEIGHT_NAMES.search(names[place])]
    first = [0] if 0 in open_places and not _is_image(source) else []
    return next(iter(declared + named + first), None)


def _is_image(source: Source) -> bool:
    return len(source.stored) >= 3 and source.dtype.kind == "u"


def kind_from_values(
    source: Source, place: int, seen: list[Glimpse], *, surface: Kind, doubt: Kind | None, called: str
) -> Kind:
    """`surface` is the band's kind if it is continuous, and `doubt` its kind if the values do not say."""
    stored, in_bytes = source.stored[place], source.dtype.itemsize == 1
    if _is_image(source) and len(source.stored) <= 4 and in_bytes and place < 3:
        return "colour"
    own_unit = stored.band.unit and not stored.band.sign  # not just that of a vertical CRS
    if own_unit or abs(stored.scale) != 1 or _is_image(source):
        return surface
    pattern: Pattern = pattern_of([glimpse.values[place] for glimpse in seen], in_bytes)
    if pattern in ("surface", "classes"):
        return surface if pattern == "surface" else "category"
    if pattern == "few" and in_bytes and doubt == "height":
        return "category"
    if doubt:
        return doubt
    if pattern == "unclear":
        raise GeoprepError(
            f"{source.name} holds a few whole numbers, which may be class codes or level ground. Say which with "
            f"--kind {called}=category or --kind {called}={surface}."
        )
    return surface if pattern == "constant" and source.dtype.kind == "f" else "category"


def require_no_doubtful_fill(place: int, seen: list[Glimpse], kind: Kind, called: str) -> None:
    """Refuse a flat value that stands off from its surroundings as a fill does, but is none of the usual ones."""
    for glimpse in seen:
        cells, stored = glimpse.values[place], glimpse.source.stored[place]
        extremes = np.fmin.reduce(cells, axis=None), np.fmax.reduce(cells, axis=None)
        familiar = [value * stored.scale + stored.offset for value in _DOUBTFUL_FILLS] if kind == "height" else []
        for value in map(float, {*familiar, *extremes}):
            if extremes[0] <= value <= extremes[1] and _stands_off(cells, value, value in familiar):
                marker = f"{(value - stored.offset) / stored.scale + 0:.9g}"
                raise GeoprepError(
                    f"{glimpse.source.name} has cells of exactly {marker} that stand far off from those beside them. "
                    f"If that means no data, give --nodata {called}={marker}; if it is a true value, "
                    f"--nodata {called}=none."
                )


def _stands_off(cells: np.ndarray, value: float, familiar: bool) -> bool:
    held = cells == value
    if np.count_nonzero(held) < 4:
        return False
    others = ~held & ~np.isnan(cells)
    rest = cells[others]
    if len(np.unique(rest[:: len(rest) // 1000 + 1])) < 5:  # blocks, not a surface
        return False
    distance = max(rest.min() - value, value - rest.max())
    remote = abs(value) >= 400 and distance > max(400, 3 * np.ptp(rest))
    return bool(familiar or remote) and is_cliff(cells, value, others)
