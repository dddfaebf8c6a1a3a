"""Open a raster and its layers, with every band settled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geoprep.bands import Band, Kind, height_index
from geoprep.labels.legend import Legend
from geoprep.raster.reading.glimpses import Glimpse, glimpses, known_values
from geoprep.raster.reading.handles import gdal_settings
from geoprep.raster.reading.opening import open_sources
from geoprep.raster.reading.source import Source
from geoprep.raster.settling.agreement import require_agreement, require_same_bands
from geoprep.raster.settling.choices import Choices, Raster, apply_kinds, apply_nodata
from geoprep.raster.settling.kinds import kind_from_values, place_of_heights, require_no_doubtful_fill
from geoprep.raster.settling.units import in_one_unit, negated, require_known_unit, with_one_sign, with_unit
from geoprep.runtime.errors import GeoprepError, listing


@dataclass(frozen=True)
class Settled:
    sources: list[Source]
    bands: list[Band]  # as stores record them: under the layer's name, with the fills and the span that were seen
    declared: list[Band]  # as far as the options and the header go


@dataclass(frozen=True)
class Purpose:
    """What the command makes of the main raster."""

    dem: bool = True  # it was given as a DEM, so level ground in whole metres is no cause to ask
    classes: bool | None = None  # whether it holds classes, if the command's own options say
    needs_unit: bool = True  # its heights will be taken as metres, unless they have another unit


def settle(rasters: Any, layers: Mapping[str, Any], choices: Choices, purpose: Purpose) -> list[Settled]:
    """The main raster, then each layer. `choices.crs` replaces the CRS of the first and serves layers without one."""
    opened = [Raster(open_sources(rasters, choices.crs))]
    for name, layer in layers.items():
        sources = open_sources(layer)
        opened.append(Raster(open_sources(layer, choices.crs) if sources[0].grid.crs is None else sources, name))
    for raster in opened:
        require_same_bands(raster.sources)
    apply_nodata(opened, choices.nodata)
    apply_kinds(opened, choices.kind)
    expected = list(choices.expected) if len(choices.expected) == sum(len(r.names) for r in opened) else []
    settled, start = [], 0
    with gdal_settings():
        for raster in opened:
            settled.append(_settle(raster, choices, purpose, expected[start : start + len(raster.names)]))
            start += len(raster.names)
    return settled


def _settle(raster: Raster, choices: Choices, purpose: Purpose, expected: Sequence[Band]) -> Settled:
    declared = [_declared(raster.sources, place) for place in range(len(raster.names))]
    for place, band in enumerate(declared):
        if not band.assumed or (purpose.classes and not raster.layer):
            raster.set_band(place, kind="category" if band.assumed else band.kind, assumed=False)
    seen = glimpses(raster.sources)
    _settle_kinds(raster, seen, purpose, expected)
    heights = height_index(raster.sources[0].bands)
    if not raster.layer:
        _apply_height_options(raster, choices, heights)
        if heights is not None and purpose.needs_unit:
            require_known_unit(raster.sources, heights)
    for place, band in enumerate(raster.sources[0].bands):
        model = expected[place] if expected and expected[place].kind == band.kind else Band("")
        if band.kind == "height":
            sources = in_one_unit(raster.sources, place, model.unit or ("m" if model.name else ""))
            raster.sources = with_one_sign(sources, place, model.sign)
        elif band.kind == "measure":
            raster.sources = in_one_unit(raster.sources, place, model.unit)
    require_agreement(raster.sources, heights)
    bands = [_recorded(raster, place, seen) for place in range(len(declared))]
    stated = [
        replace(_declared(raster.sources, place), assumed=band.assumed and bands[place].kind in ("height", "measure"))
        for place, band in enumerate(declared)
    ]
    return Settled(raster.sources, bands, stated)


def _declared(sources: list[Source], place: int) -> Band:
    """What any piece says of a band."""
    bands = [source.bands[place] for source in sources]
    speaking = next((band for band in bands if not band.assumed), bands[0])
    return replace(
        speaking,
        name=bands[0].name,
        unit=next((band.unit for band in bands if band.unit), ""),
        sign=next((band.sign for band in bands if band.sign), ""),
        classes=joined_classes(sources, place),
    )


def _settle_kinds(raster: Raster, seen: list[Glimpse], purpose: Purpose, expected: Sequence[Band]) -> None:
    first, main = raster.sources[0], not raster.layer
    heights = place_of_heights(first, first.bands) if main else None
    for place, (band, called) in enumerate(zip(first.bands, raster.names, strict=True)):
        model = expected[place] if expected else None
        kind = band.kind
        if band.assumed:
            surface: Kind = "height" if place == heights else "measure"
            if model and model.kind in ("height", "measure") and not model.assumed and raster.layer:
                surface = model.kind
            doubt = model.kind if model else surface if place == heights and purpose.dem else None
            if main and purpose.classes is False:
                kind = surface
            else:
                kind = kind_from_values(first, place, seen, surface=surface, doubt=doubt, called=called)
        raster.set_band(place, kind=kind, assumed=False, **{} if kind == "height" else {"sign": ""})
        if kind in ("height", "measure") and first.stored[place].finds_fills:
            require_no_doubtful_fill(place, seen, kind, called)


def _apply_height_options(raster: Raster, choices: Choices, heights: int | None) -> None:
    first = raster.sources[0]
    if choices.z_unit is not None:
        if heights is None:
            raise GeoprepError(f"--z-unit is for heights, and {first.name} holds {listing(first.bands)}.")
        raster.sources = with_unit(raster.sources, heights, choices.z_unit)
    if choices.negate:
        if heights is None and first.bands[0].kind != "measure":
            raise GeoprepError(f"--negate is for heights, and {first.name} holds {listing(first.bands)}.")
        raster.sources = negated(raster.sources, heights or 0, choices.negate)


def _recorded(raster: Raster, place: int, seen: list[Glimpse]) -> Band:
    gaps = [value for source in raster.sources for value in source.bands[place].nodata]
    band = _declared(raster.sources, place)
    if band.kind != "colour":
        gaps += [fill for glimpse in seen for fill in glimpse.fills[place]]
    band = replace(band, name=raster.names[place], nodata=tuple(dict.fromkeys(gaps)))
    if band.kind != "height":
        return band
    # The pages were read before the heights were converted or flipped.
    scales = {source.name: source.stored[place].scale for source in raster.sources}
    parts = (known_values([each], place) * scales[each.source.name] / each.source.stored[place].scale for each in seen)
    band = replace(band, unit=band.unit or "m").spanning(np.concatenate([np.empty(0), *parts]))
    if band.sign == "down" and band.side < 0:
        raise GeoprepError(
            f"{raster.sources[0].name} is said to hold depths that are positive down, but its values are negative. "
            f"If they are negative under water, give --kind {band.name}=elevation."
        )
    return band


def joined_classes(sources: list[Source], place: int = 0) -> Legend:
    """The classes that any piece names."""
    legends = [source.bands[place].classes for source in sources]
    names = {code: name for legend in legends for code, name in zip(legend.values, legend.names, strict=True)}
    return Legend.of([names[code] for code in sorted(names)], sorted(names))
