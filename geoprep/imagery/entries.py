"""What a layout finds in a folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from geoprep.labels.class_maps import ClassMap


@dataclass(frozen=True)
class Entry:
    image: Path
    group: str = ""
    label: str = ""
    tags: dict[str, bool] | None = None  # a tag that is not named is absent
    mask: Path | Callable[[], np.ndarray] | None = None  # a file, or what draws its codes
    rover: Path | None = None  # pixels that are not zero in these two are ignored
    far: Path | None = None
    depth: Path | None = None
    test: bool = False  # in the publisher's own test set


@dataclass(frozen=True)
class Collection:
    entries: list[Entry]
    classes: ClassMap | None = None  # of the masks
    grey: bool = False
    dropped: dict[str, list[str]] = field(default_factory=dict)  # names by reason
    notes: list[str] = field(default_factory=list)
