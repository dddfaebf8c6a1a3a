"""One band of a mosaic as one quantity: its pieces in one unit and with one sign."""

import os
from collections.abc import Sequence

from geoprep.bands import METRES, Sign
from geoprep.raster.grid import Grid
from geoprep.raster.reading.declarations import unit_named
from geoprep.raster.reading.source import Source
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.runtime.progress import log


def with_unit(sources: list[Source], place: int, given: str) -> list[Source]:
    """`--z-unit` is for the pieces that name no unit; if all name one, it corrects them."""
    unit = unit_named(given)
    require_choice("--z-unit", unit or given, METRES)
    unnamed = [source for source in sources if source.bands[place].unit not in METRES] or sources
    return [source.with_band(place, unit=unit) if source in unnamed else source for source in sources]


def in_one_unit(sources: list[Source], place: int, unit: str = "") -> list[Source]:
    """Convert the sources that name a unit of length: to `unit`, or else to the first source's, by default metres."""
    unit = unit or sources[0].bands[place].unit or "m"
    others = {s: s.bands[place].unit for s in sources if s.bands[place].unit in METRES.keys() - {unit}}
    if not others or unit not in METRES:
        return sources
    example, its_unit = next(iter(others.items()))
    log.info("The values of %s are converted from %s to %s.", example.name, its_unit, unit)
    return [
        _times(source, place, METRES[others[source]] / METRES[unit]).with_band(place, unit=unit)
        if source in others
        else source
        for source in sources
    ]


def with_one_sign(sources: list[Source], place: int, sign: Sign = "") -> list[Source]:
    """Flip the sources that declare another sign than `sign`, or than the first that declares one."""
    signs = {source: source.bands[place].sign for source in sources if source.bands[place].sign}
    sign = sign or next(iter(signs.values()), "")
    others = [source for source in signs if signs[source] != sign]
    if others:
        log.info("The heights of %s are flipped to be positive %s.", others[0].name, sign)
    return [_times(source, place, -1).with_band(place, sign=sign) if source in others else source for source in sources]


def negated(sources: list[Source], place: int, paths: Sequence[PathLike]) -> list[Source]:
    """Flip the named files, or those in a named folder. Depths become elevations; another declared sign is void."""
    flipped: set[Source] = set()
    for path in paths:
        named = {source for source in sources if _goes_by(source, display_name(path))}
        if not named:
            raise GeoprepError(f"--negate names {path}, which is not one of the rasters.")
        flipped |= named
    return [
        _times(source, place, -1).with_band(place, sign="up" if source.bands[place].sign == "down" else "")
        if source in flipped
        else source
        for source in sources
    ]


def _goes_by(source: Source, name: str) -> bool:
    real = os.path.realpath(name)
    return any(
        f"{os.path.realpath(own)}{os.sep}".startswith(real + os.sep) for own in (source.name, source.path) if own
    )


def _times(source: Source, place: int, factor: float) -> Source:
    stored = source.stored[place]
    return source.with_stored(place, scale=factor * stored.scale, offset=factor * stored.offset)


def is_in_feet(grid: Grid) -> bool:
    return bool(grid.crs and grid.crs.axis_info and "foot" in grid.crs.axis_info[0].unit_name.lower())


def require_known_unit(sources: list[Source], place: int) -> None:
    """Lidar on a grid in feet comes with heights in feet about as often as in metres."""
    for source in sources:
        if is_in_feet(source.grid) and not source.bands[place].unit:
            raise GeoprepError(
                f"{source.name} is gridded in feet and names no unit for its heights. Give --z-unit us-ft, ft or m; "
                f"or, if it holds no heights, --kind {source.band_names[place]}=measure."
            )
