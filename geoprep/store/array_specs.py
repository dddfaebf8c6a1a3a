"""The arrays that a store may hold: the type and dimensions of each, and its value for "unknown"."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geoprep.labels.legend import IGNORED_PIXEL, UNLABELLED
from geoprep.store.schema import BUFFER, TEXT, Header, PatchShape

SAMPLE = "sample"
SPLIT_ARRAYS = ("split", "fold")


@dataclass(frozen=True)
class ArraySpec:
    dtype: Any
    unknown: Any
    dimensions: tuple[str, ...] = (SAMPLE,)
    names_field: str | None = None  # of an array with several entries a sample: the header's field that names them

    @property
    def has_pixels(self) -> bool:
        return len(self.dimensions) > 2

    def entry_names(self, header: Header) -> list[str] | None:
        return getattr(header, self.names_field) if self.names_field else None


_SPECS = {
    "id": ArraySpec(TEXT, ""),
    "x": ArraySpec(np.float64, np.nan),
    "y": ArraySpec(np.float64, np.nan),
    "label": ArraySpec(np.int16, UNLABELLED),
    "group": ArraySpec(TEXT, ""),
    "row": ArraySpec(np.int64, -1),
    "has_photo": ArraySpec(np.bool, False),
    "own_test": ArraySpec(np.bool, False),
    "split": ArraySpec(np.int8, BUFFER),
    "fold": ArraySpec(np.int8, -1),
    "photo": ArraySpec(np.uint8, 0, (SAMPLE, "rgb", "y_photo", "x_photo")),
    "image": ArraySpec(np.float32, np.nan, (SAMPLE, "band", "y_image", "x_image")),  # or uint8
    "mask": ArraySpec(np.uint8, IGNORED_PIXEL, (SAMPLE, "y_mask", "x_mask")),
    "rover": ArraySpec(np.uint8, 0, (SAMPLE, "y_mask", "x_mask")),
    "tags": ArraySpec(np.int8, UNLABELLED, (SAMPLE, "tag"), names_field="tags"),
    "values": ArraySpec(np.float32, np.nan, (SAMPLE, "value"), names_field="values"),
    "context": ArraySpec(np.float32, np.nan, (SAMPLE, "feature"), names_field="context"),
}
NAMES_FIELDS = {name: spec.names_field for name, spec in _SPECS.items() if spec.names_field}


def spec_of(name: str) -> ArraySpec | None:
    """None for an array that geoprep does not write.

    >>> spec_of("patch_32x4").dimensions, spec_of("turbidity")
    (('sample', 'band', 'y_32x4', 'x_32x4'), None)
    """
    if PatchShape.parse(name):
        shape = name.removeprefix("patch_")
        return ArraySpec(np.float32, np.nan, (SAMPLE, "band", f"y_{shape}", f"x_{shape}"))
    return _SPECS.get(name)


def required_spec(name: str) -> ArraySpec:
    """Of an array that geoprep is about to write."""
    spec = spec_of(name)
    assert spec, f"{name} has no entry in _SPECS"
    return spec


def in_cutting_order(names: list[str]) -> list[str]:
    """Patches from the smallest, and then the rest as they are listed above."""
    patches = sorted(shape for shape in map(PatchShape.parse, names) if shape)
    return [*(shape.name for shape in patches), *(name for name in _SPECS if name in names)]
