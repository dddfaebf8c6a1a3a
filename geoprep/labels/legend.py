"""The classes of a store, a run or a map: their codes, names and colours."""

import colorsys
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

UNLABELLED = -1
IGNORED_PIXEL = 255
NO_CODE = ("", "na", "n/a", "n.a.", "#n/a", "nan", "null", "-", "--", "\u2013", "\u2014")  # among whole-number codes
# The Okabe-Ito colours, which colour-blind readers can tell apart, then darker relatives.
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#6b4c9a", "#8c564b", "#a6d854")


def default_color(index: int) -> str:
    if index < len(_COLORS):
        return _COLORS[index]
    channels = colorsys.hsv_to_rgb(index * 0.618 % 1, 0.45 + 0.2 * (index % 3), 0.9 - 0.25 * (index % 2))
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def name_key(name: str) -> str:
    """What two spellings of one class share.

    >>> name_key(" Kelp  Forest."), name_key("41.0"), name_key("4.1E+01")
    ('kelp forest', '41', '41')
    """
    text = " ".join(unicodedata.normalize("NFKC", name).replace("\0", " ").split()).casefold()
    text = re.sub(r"(?<=[^\W\d]{2})\.$", "", text)
    if re.fullmatch(r"[-+]?\d([.,]\d+)?e[-+]\d\d", text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    whole = re.fullmatch(r"([-+]?\d+)([.,]0*)?", text)
    return str(int(whole[1])) if whole else text


@dataclass(frozen=True)
class Legend:
    """Codes rise, but need not start at 0 or be consecutive. A class's index is its place in the legend."""

    values: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    colors: tuple[str, ...] = ()

    @classmethod
    def of(cls, names: Sequence[str], values: Iterable[int] | None = None, colors: Sequence[str] = ()) -> Legend:
        codes = tuple(int(value) for value in (range(len(names)) if values is None else values))
        given = list(colors) or [""] * len(names)
        return cls(codes, tuple(names), tuple(color or default_color(index) for index, color in enumerate(given)))

    @classmethod
    def from_json(cls, rows: list[dict[str, Any]]) -> Legend:
        return cls.of([row["name"] for row in rows], [row["value"] for row in rows], [row["color"] for row in rows])

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {"value": v, "name": n, "color": c} for v, n, c in zip(self.values, self.names, self.colors, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.values)

    def cf_attributes(self) -> dict[str, Any]:
        return {"flag_values": list(self.values), "flag_meanings": " ".join("_".join(n.split()) for n in self.names)}

    def indices(self, codes: np.ndarray, within: Legend | None = None) -> np.ndarray:
        """Each code's index here, or that of the class with the same name in another legend. -1 if there is none."""
        exact = {name: index for index, name in enumerate((self if within is None else within).names)}
        alike = {name_key(name): index for name, index in exact.items()}
        table = np.full(max(IGNORED_PIXEL, *self.values, 0) + 2, UNLABELLED, np.int16)
        table[list(self.values)] = [exact.get(name, alike.get(name_key(name), UNLABELLED)) for name in self.names]
        return table[codes]

    def counts(self, codes: np.ndarray) -> dict[str, int]:
        tally = np.bincount(self.indices(codes).ravel() + 1, minlength=len(self) + 1)[1:]
        return dict(zip(self.names, tally.tolist(), strict=True))
