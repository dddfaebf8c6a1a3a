"""What a store holds."""

import re
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from geoprep.bands import Band, assumed_bands
from geoprep.labels.legend import Legend

FORMAT = 2  # it only adds to format 1, which is read as it is
TEXT = np.dtypes.StringDType()
TRAIN, VALIDATION, TEST, BUFFER = 0, 1, 2, -1
SPLIT_CODES = {"train": TRAIN, "validation": VALIDATION, "test": TEST, "buffer": BUFFER}


@dataclass(frozen=True, order=True)
class PatchShape:
    """N x N cells, each `scale` times as wide as the raster's.

    >>> PatchShape(32, 4).name, PatchShape.parse("patch_16")
    ('patch_32x4', PatchShape(size=16, scale=1))
    """

    size: int
    scale: int = 1

    @classmethod
    def parse(cls, name: str) -> PatchShape | None:
        match = re.fullmatch(r"patch_(\d+)(?:x(\d+))?", name)
        return cls(int(match[1]), int(match[2] or 1)) if match else None

    @property
    def name(self) -> str:
        return f"patch_{self.size}" + (f"x{self.scale}" if self.scale > 1 else "")

    @property
    def span(self) -> int:
        """The width in the raster's cells."""
        return self.size * self.scale


@dataclass(frozen=True)
class Header:
    """The group's `geoprep` attribute."""

    kind: str
    crs: str | None = None
    cell_size: tuple[float, float] | None = None  # in the CRS's units
    cell_metres: tuple[float, float] | None = None  # at the middle of the samples
    geographic: bool = False
    footprint: int = 0  # the width, in cells, of the largest patch or tile
    bands: list[str] = field(default_factory=list)
    height_unit: str = "m"  # of the first band
    classes: Legend = field(default_factory=Legend)
    tags: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)  # the names of the continuous targets
    shares: bool = False  # whether those are shares that sum to 1
    context: list[str] = field(default_factory=list)  # the names of that array's columns
    map_places: list[list[float]] = field(default_factory=list)  # random (x, y) of the ground that would be mapped
    sources: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    synthetic: bool = False
    dropped: dict[str, int] = field(default_factory=dict)
    fingerprint: str = ""
    band_info: list[Band] = field(default_factory=list)  # what each of `bands` holds

    def __post_init__(self) -> None:
        if not self.band_info:
            object.__setattr__(self, "band_info", assumed_bands(self.bands, self.height_unit, self.kind == "images"))

    def to_json(self) -> dict[str, Any]:
        nested = {"classes": self.classes.to_json(), "band_info": [band.to_json() for band in self.band_info]}
        return {"format": FORMAT, "complete": True, **asdict(self), **nested}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Header:
        known = {key: value for key, value in content.items() if key in cls.__dataclass_fields__}
        pairs = {key: tuple(known[key]) for key in ("cell_size", "cell_metres") if known.get(key)}
        known["band_info"] = [Band.from_json(band) for band in known.get("band_info", [])]
        return cls(**{**known, **pairs, "classes": Legend.from_json(known.get("classes", []))})


@dataclass(frozen=True)
class Dropped:
    """Rows that did not become samples. Coordinates are in the store's CRS, NaN where unknown."""

    id: np.ndarray
    x: np.ndarray
    y: np.ndarray
    reason: np.ndarray

    @classmethod
    def named(cls, ids: Any = (), reason: str = "") -> Dropped:
        nowhere = np.full(len(ids), np.nan)
        return cls(np.array(ids, TEXT), nowhere, nowhere, np.full(len(ids), reason, TEXT))

    def __add__(self, other: Dropped) -> Dropped:
        return Dropped(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    def counts(self) -> dict[str, int]:
        return {reason: int((self.reason == reason).sum()) for reason in dict.fromkeys(self.reason.tolist())}
