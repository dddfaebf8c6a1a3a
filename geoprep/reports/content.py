"""The parts that a report is made of."""

import base64
import io
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Picture:
    caption: str
    data: str  # a PNG in base64
    wide: bool = False

    @classmethod
    def of(cls, figure: Figure, caption: str) -> Picture:
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=120, bbox_inches="tight", metadata={"Software": None})
        return cls(caption, base64.b64encode(buffer.getvalue()).decode(), figure.get_figwidth() > 7)


@dataclass(frozen=True)
class Listing:
    """A table. Without a header it is a list of facts."""

    rows: list[list[Any]]
    header: list[str] = field(default_factory=list)
    caption: str = ""


@dataclass
class Section:
    title: str
    notes: list[str] = field(default_factory=list)
    tables: list[Listing] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)


SYNTHETIC_NOTE = "This data is synthetic. Its scores say nothing about real places."
