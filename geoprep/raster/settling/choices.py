"""The user's word on rasters: `--kind`, `--nodata`, `--z-unit`, `--negate` and `--raster-crs`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoprep.bands import KINDS, Band
from geoprep.labels.legend import Legend
from geoprep.raster.reading.declarations import can_hold
from geoprep.raster.reading.source import Source
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, listing, require_choice

_KINDS = {kind: (kind, "") for kind in KINDS} | {"color": ("colour", "")}
_SIGNED_HEIGHTS = {"elevation": ("height", "up"), "depth": ("height", "down")}


@dataclass(frozen=True)
class Choices:
    crs: Any = None
    negate: Sequence[PathLike] = ()
    kind: Any = ()
    nodata: Any = ()
    z_unit: str | None = None
    expected: Sequence[Band] = ()  # of a run: they settle doubts, and heights are converted to their unit and sign


@dataclass
class Raster:
    """The main raster or one layer, while its bands are being settled."""

    sources: list[Source]
    layer: str = ""

    @property
    def names(self) -> list[str]:
        own = self.sources[0].band_names
        if not self.layer:
            return list(own)
        return [self.layer] if len(own) == 1 else [f"{self.layer}_{name}" for name in own]

    def set_band(self, place: int, **changes: Any) -> None:
        self.sources = [source.with_band(place, **changes) for source in self.sources]


def apply_kinds(rasters: list[Raster], kinds: Any) -> None:
    for raster, place, word in _assignments("--kind", kinds, rasters):
        require_choice("The kind in --kind", word.lower(), [*_KINDS, *_SIGNED_HEIGHTS])
        kind, sign = (_KINDS | _SIGNED_HEIGHTS)[word.lower()]
        raster.set_band(place, kind=kind, assumed=False, **{"sign": sign} if sign else {})
        if kind != "category":
            raster.set_band(place, classes=Legend())


def apply_nodata(rasters: list[Raster], nodata: Any) -> None:
    for raster, place, word in _assignments("--nodata", nodata, rasters):
        if word.lower() == "none":
            raster.sources = [source.with_stored(place, finds_fills=False) for source in raster.sources]
            continue
        try:
            value = float(word)
        except ValueError:
            raise GeoprepError(f"--nodata is {word!r}; give a number, BAND=NUMBER or none.") from None
        if not math.isfinite(value):
            raise GeoprepError(f"--nodata {word} is not needed: NaN and infinity always mean no data.")
        if not any(can_hold(source.dtype, value) for source in raster.sources):
            first = raster.sources[0]
            raise GeoprepError(f"--nodata is {word}, which the {first.dtype} cells of {first.name} cannot hold.")
        raster.sources = [_with_gap(source, place, value) for source in raster.sources]


def _with_gap(source: Source, place: int, value: float) -> Source:
    gaps = source.bands[place].nodata
    return (
        source.with_band(place, nodata=(*gaps, value))
        if can_hold(source.dtype, value) and value not in gaps
        else source
    )


def _assignments(option: str, given: Any, rasters: list[Raster]) -> list[tuple[Raster, int, str]]:
    """Each value with the bands it is for. One without `BAND=` is for those of the main raster."""
    if isinstance(given, Mapping):
        pairs = [(str(key), str(value)) for key, values in given.items() for value in as_list(values) or ["none"]]
    else:
        pairs = [str(item).rpartition("=")[::2] for item in as_list(given)]
    bands = [(raster, place) for raster in rasters for place in range(len(raster.names))]
    assignments = []
    for key, value in pairs:
        chosen = [band for number, band in enumerate(bands, 1) if key.strip().casefold() in _aliases(*band, number)]
        if not chosen:
            chosen = [(raster, place) for raster, place in bands if key in _file_names(raster)]
        if not chosen:
            names = listing(raster.names[place] for raster, place in bands)
            raise GeoprepError(f"{option} names the band {key!r}, and the bands are {names}. Give a name or a number.")
        assignments += [(raster, place, value.strip()) for raster, place in chosen]
    return assignments


def _aliases(raster: Raster, place: int, number: int) -> set[str]:
    return {raster.names[place].casefold(), raster.layer.casefold(), str(number), f"band_{number}"}


def _file_names(raster: Raster) -> set[str]:
    """A raster that is one file may go by that file's name."""
    name = raster.sources[0].name
    return {name, Path(name).name, Path(name).stem} if len(raster.sources) == 1 else set()
