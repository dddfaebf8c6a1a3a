"""The first band of a mosaic, as one quantity: its pieces agree in sign and in unit."""

import functools
import os
from dataclasses import replace

import numpy as np

from geoprep.raster.reading.lattice import Reader, page_shape
from geoprep.raster.reading.source import Source
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.progress import log
from geoprep.runtime.workers import Workers

METRES = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937, "cm": 0.01, "mm": 0.001, "fathom": 1.8288}
_SPELLINGS = {"metre": "m", "meter": "m", "foot": "ft", "feet": "ft", "us survey foot": "us-ft", "ftu": "us-ft"}
_SPELLINGS |= {"us survey feet": "us-ft", "foot us": "us-ft", "centimetre": "cm", "centimeter": "cm"}


def length_unit(source: Source) -> str:
    """The unit of length that a source names for its heights, as a key of METRES; or nothing."""
    spelling = source.unit.strip().lower().replace("_", " ").removesuffix("s")
    return spelling if spelling in METRES else _SPELLINGS.get(spelling, "")


def in_one_unit(sources: list[Source], unit: str = "") -> list[Source]:
    """Convert the sources that name a unit of length: to `unit`, or else to the first source's, by default metres."""
    unit = unit or length_unit(sources[0]) or "m"
    others = [source for source in sources if length_unit(source) not in ("", unit)]
    if others:
        log.info("The heights of %s are converted from %s to %s.", others[0].name, length_unit(others[0]), unit)
    return [replace(_times(s, METRES[length_unit(s)] / METRES[unit]), unit=unit) if s in others else s for s in sources]


def _times(source: Source, factor: float) -> Source:
    (scale, *scales), (offset, *offsets) = source.scales, source.offsets
    return replace(source, scales=(factor * scale, *scales), offsets=(factor * offset, *offsets))


def negated(sources: list[Source], paths: list[PathLike]) -> list[Source]:
    """Flip the sign of the first band of the named files."""
    named = {os.path.realpath(path): path for path in paths}
    for real in named.keys() - {os.path.realpath(source.name) for source in sources}:
        raise GeoprepError(f"--negate names {named[real]}, which is not one of the rasters.")
    return [_times(source, -1) if os.path.realpath(source.name) in named else source for source in sources]


def check_signs(sources: list[Source], reader: Reader) -> None:
    """Refuse a mosaic whose pieces keep well to opposite sides of zero. Land beside sea passes: it nears zero."""
    if len(sources) < 2:
        return
    with Workers() as pool:
        glances = list(pool.map(functools.partial(_range, reader=reader, whole=False), sources))
    if not (any(low > 0 for low, _ in glances) and any(high < 0 for _, high in glances)):
        return
    ranges = {source: _range(source, reader, whole=True) for source in sources}
    above = [source for source, (low, high) in ranges.items() if low > 0.01 * high > 0]
    below = [source for source, (low, high) in ranges.items() if high < 0.01 * low < 0]
    if above and below and len(above) + len(below) == sum(not np.isnan(low) for low, _ in ranges.values()):
        spans = [f"{s.name} runs from {ranges[s][0]:.5g} to {ranges[s][1]:.5g}" for s in (above[0], below[0])]
        raise GeoprepError(
            f"{spans[0]} and {spans[1]}: their depths seem to have opposite signs. Flip one with "
            f"--negate {above[0].name}. If they are heights on land and under water, join them in a VRT."
        )


def _range(source: Source, reader: Reader, whole: bool) -> tuple[float, float]:
    """The least and greatest value in the whole source, or in its first page with data."""
    low = high = np.nan
    for page in source.grid.whole.blocks(*page_shape(source)):
        values = next(reader.pieces(source, page))[1][0]
        low = np.fmin(low, np.fmin.reduce(values, axis=None))
        high = np.fmax(high, np.fmax.reduce(values, axis=None))
        if not whole and not np.isnan(low):
            break
    return float(low), float(high)
