"""What a band holds, which way its heights point, and whether one set of bands suits another. Needs no GDAL."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from geoprep.labels.legend import Legend, name_key
from geoprep.runtime.errors import GeoprepError, listing

type Kind = Literal["height", "measure", "category", "colour"]
type Sign = Literal["up", "down", ""]
KINDS: tuple[Kind, ...] = ("height", "measure", "category", "colour")
METRES = {"m": 1, "ft": 0.3048, "us-ft": 1200 / 3937, "dm": 0.1, "cm": 0.01, "mm": 0.001, "km": 1000, "fathom": 1.8288}
_SAME_CELL = 0.1


@dataclass(frozen=True)
class Band:
    """One band of a raster, a store or a run.

    >>> print(Band("depth", "height", "ft", "down", nodata=(-9999.0,)))
    depth (height in ft, positive down, no data -9999)
    """

    name: str
    kind: Kind = "measure"
    unit: str = ""  # heights that name none are metres
    sign: Sign = ""  # which way heights grow; empty where neither the options, the file nor the values say
    nodata: tuple[float, ...] = ()  # the stored values that were read as gaps, besides NaN
    classes: Legend = field(default_factory=Legend)  # of a category, where the file names or colours them
    span: tuple[float, float] | None = None  # where the middle 80% of the heights lie
    assumed: bool = False  # the kind was never recorded, and follows from the band's place alone

    def __str__(self) -> str:
        facts = [f"{self.kind} in {self.unit}" if self.unit else self.kind]
        if self.sign:
            facts.append(f"positive {self.sign}")
        if self.nodata:
            facts.append("no data " + " and ".join(f"{value:g}" for value in self.nodata))
        return f"{self.name} ({', '.join(facts)})"

    @property
    def upward_metres(self) -> float:
        """What turns this band's values into metres, positive up."""
        metres = METRES.get(self.unit, 1.0)
        return -metres if self.sign == "down" else metres

    @property
    def side(self) -> int:
        """1 or -1 if nearly all heights lie above or below zero; else 0."""
        low, high = self.span or (0, 0)
        return 1 if low > 0 else -1 if high < 0 else 0

    def spanning(self, values: np.ndarray) -> Self:
        """With the span of some of its values. Heights that keep below zero can only be positive up."""
        known = values[np.isfinite(values)]
        if self.kind != "height" or not len(known):
            return self
        low, high = np.percentile(known, [10, 90]).tolist()
        return replace(self, span=(low, high), sign=self.sign or ("up" if high < 0 else ""))

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "classes": self.classes.to_json()}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        span = content["span"] and tuple(content["span"])
        typed: dict[str, Any] = {
            "nodata": tuple(content["nodata"]),
            "span": span,
            "classes": Legend.from_json(content["classes"]),
        }
        return cls(**content | typed)


def assumed_bands(names: Sequence[str], height_unit: str = "m", camera: bool = False) -> list[Band]:
    """The bands of a store or run that recorded only their names: a height and then measures, or a camera's colours."""
    if camera:
        return [Band(name, "colour") for name in names]
    return [
        Band(name, "measure", assumed=True) if place else Band(name, "height", height_unit, assumed=True)
        for place, name in enumerate(names)
    ]


def height_index(bands: Sequence[Band]) -> int | None:
    """The place of the band that terrain is computed from, if there is one."""
    return next((place for place, band in enumerate(bands) if band.kind == "height"), None)


def opposite_signs(first: Band, second: Band) -> bool:
    """Whether two heights point opposite ways: as they say, or because they keep to opposite sides of zero."""
    if first.sign and second.sign:
        return first.sign != second.sign
    return first.side * second.side < 0


@dataclass(frozen=True)
class Inputs:
    """The bands and cells that a raster offers, that a store holds or that a run learnt from."""

    name: str
    bands: Sequence[Band]
    cell_metres: tuple[float, float] | None = None  # None where cells have no size, or will be resampled


def require_suitable(offered: Inputs, wanted: Inputs) -> None:
    """Refuse inputs that a store cannot take or a run cannot read, and say what would make them suit."""

    def refuse(mine: object, theirs: object, remedy: str) -> GeoprepError:
        return GeoprepError(f"{wanted.name} has {theirs}, and {offered.name} has {mine}. {remedy}")

    mine, theirs = ([band.name for band in inputs.bands] for inputs in (offered, wanted))
    reordered = mine != theirs and sorted(mine) == sorted(theirs)
    same = len(mine) == len(theirs) and all(map(_same_name, offered.bands, wanted.bands, strict=True))
    if reordered or not same:
        remedy = "Give the same bands in the same order; further ones come from --layer NAME=RASTER."
        raise refuse(listing(mine), f"the bands {listing(theirs)}", remedy)
    for band, model in zip(offered.bands, wanted.bands, strict=True):
        if remedy := _mismatch(band, model):
            raise refuse(band, model, remedy)
    cells = offered.cell_metres, wanted.cell_metres
    if cells[0] and cells[1] and not np.allclose(cells[0], cells[1], rtol=_SAME_CELL, atol=0):
        sizes = ["cells of {:.4g} x {:.4g} m".format(*cell) for cell in (cells[0], cells[1])]
        raise refuse(
            sizes[0], sizes[1], "Cut the samples from a raster of the same cell size; geoprep align makes one."
        )


def _same_name(band: Band, model: Band) -> bool:
    """Each survey has its own word for its heights, and `band_2` says nothing."""
    unnamed = any(re.search(r"^band_\d+$", each.name) for each in (band, model))
    return unnamed or band.kind == model.kind == "height" or name_key(band.name) == name_key(model.name)


def _mismatch(band: Band, model: Band) -> str:
    """Why a band cannot stand for another, with the remedy; or nothing."""
    if band.kind != model.kind and not (band.assumed or model.assumed):
        return f"If they hold the same, read the raster with --kind {band.name}={model.kind}."
    heights = band.kind == model.kind == "height"
    units = [each.unit or ("m" if heights else "") for each in (band, model)]
    if all(units) and units[0].casefold() != units[1].casefold():
        remedy = "If the file names no unit or a wrong one, give --z-unit." if heights else "Convert the raster."
        return f"The unit of {band.kind} {units[1]} is not {units[0]}. {remedy}"
    if heights and opposite_signs(band, model):
        return (
            "Their values are opposite in sign. If one has depth positive down, flip the raster with --negate. "
            f"If they are land above and below sea level, read both with --kind {band.name}=elevation."
        )
    known = dict(zip(model.classes.values, model.classes.names, strict=True))
    for code, name in zip(band.classes.values, band.classes.names, strict=True):
        other = known.get(code, name)
        if str(code) not in (name, other) and name_key(name) != name_key(other):
            return f"Code {code} is {other} in one and {name} in the other. Recode it with geoprep align --classes."
    return ""
