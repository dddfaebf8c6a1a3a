"""What a layout finds in a folder."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from geoprep.imagery.naming import Part
from geoprep.labels.class_maps import ClassMap


@dataclass(frozen=True)
class Entry:
    image: Path
    group: str = ""
    label: str = ""
    tags: dict[str, bool] | None = None  # a tag that is not named is absent
    mask: Path | Callable[[tuple[int, int]], np.ndarray] | None = None  # a file, or what draws it at the image's shape
    rover: Path | None = None  # pixels that are not zero in these two are ignored
    far: Path | None = None
    depth: Path | None = None
    part: Part | None = None  # of the split that the images came with


@dataclass(frozen=True)
class Collection:
    entries: list[Entry]
    classes: ClassMap | None = None  # of the masks
    grey: bool = False
    dropped: dict[str, list[str]] = field(default_factory=dict)  # names by reason
    notes: list[str] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)  # and exports, that gave labels

    @property
    def has_masks(self) -> bool:
        return any(entry.mask for entry in self.entries)

    @property
    def is_drawn(self) -> bool:
        """Whether the masks come from an export's regions."""
        return any(callable(entry.mask) for entry in self.entries)

    @property
    def files(self) -> list[Path]:
        """Those that decide the stored pixels."""
        paths = (
            path for entry in self.entries for path in (entry.image, entry.mask, entry.rover, entry.far, entry.depth)
        )
        return [*self.tables, *(path for path in paths if isinstance(path, Path))]
