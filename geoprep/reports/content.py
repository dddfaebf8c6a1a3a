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


@dataclass(frozen=True)
class Viewer:
    """One map that pans, zooms and switches layers."""

    plot: dict[str, Any]  # Bokeh's JSON
    library: str  # and the script that draws it
    keys: dict[str, dict[str, str]]  # for each layer, a colour for each of its labels


@dataclass
class Section:
    title: str
    notes: list[str] = field(default_factory=list)
    tables: list[Listing] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # shown at the top of the page
    viewer: Viewer | None = None
    commands: list[str] = field(default_factory=list)


def synthetic_notes(synthetic: bool) -> list[str]:
    return ["This data is synthetic. Its scores say nothing about real places."] if synthetic else []
