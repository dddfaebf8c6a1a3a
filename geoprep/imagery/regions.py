"""Regions that were drawn in an annotation tool, and the masks that they make."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoprep.imagery.files import require_pixels
from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import IGNORED_PIXEL, Legend, name_key
from geoprep.runtime.errors import GeoprepError

Shape = tuple[int, int]  # height and width


class Cover(NamedTuple):
    """The pixels of a region, within the box that starts at `top` and `left`."""

    inside: np.ndarray
    top: int = 0
    left: int = 0


class Region(NamedTuple):
    name: str
    covers: Callable[[Shape], list[Cover]]


def polygon_cover(corners: np.ndarray, shape: Shape) -> Cover:
    """The pixels whose centres a polygon of (x, y) holds."""
    import shapely  # slow to load

    if not np.isfinite(corners).all():
        raise ValueError("a corner is not a number")
    if len(corners) < 3:
        return Cover(np.zeros((0, 0), bool))
    left, top = corners.min(axis=0).clip(0, shape[::-1]).astype(int)
    right, bottom = (corners.max(axis=0) + 1).clip(0, shape[::-1]).astype(int)
    outline = shapely.Polygon(corners)
    shapely.prepare(outline)
    # A centre on an edge goes to the polygon on its left or above, so neighbours neither overlap nor leave a seam.
    x, y = np.arange(left, right) + 0.5 - 1e-7, np.arange(top, bottom)[:, None] + 0.5 - 1e-8
    return Cover(shapely.contains_xy(outline, x, y), top, left)


@dataclass(frozen=True)
class Drawing:
    """Draws an image's mask when it is called."""

    source: str
    shape: Shape | None  # None: the image's own
    regions: Sequence[tuple[Region, int]]  # with their codes; later ones cover earlier ones
    undrawn: int
    small_on_top: bool = False  # for formats whose order means nothing

    def __call__(self, image_shape: Shape) -> np.ndarray:
        shape = self.shape or image_shape
        try:
            require_pixels(self.source, *shape[::-1])
            codes = np.full(shape, self.undrawn, np.uint8)
            drawn: Iterable[tuple[list[Cover], int]] = ((region.covers(shape), code) for region, code in self.regions)
            if self.small_on_top:
                drawn = sorted(drawn, key=lambda pair: -sum(np.count_nonzero(cover.inside) for cover in pair[0]))
            for covers, code in drawn:
                for inside, top, left in covers:
                    codes[top : top + inside.shape[0], left : left + inside.shape[1]][inside] = code
        except (IndexError, KeyError, TypeError, ValueError) as error:
            raise GeoprepError(f"A region of {self.source} cannot be read ({error}). Export it again.") from None
        return codes

    def __str__(self) -> str:
        return f"The drawing on {self.source}"


@dataclass(frozen=True)
class DrawnClasses:
    """The background, if it has a name, then the regions' classes in order."""

    names: dict[str, str]  # by `name_key`
    background: str | None

    @classmethod
    def of(cls, regions: Iterable[Region], background: str | None) -> DrawnClasses:
        drawn = sorted({region.name for region in regions})
        names: dict[str, str] = {}
        for name in [background, *drawn] if background and drawn else drawn:
            names.setdefault(name_key(name), name)
        return cls(names, background)

    @property
    def class_map(self) -> ClassMap | None:
        codes = {str(code): code for code in range(len(self.names))}
        return ClassMap("of the export", Legend.of(list(self.names.values())), codes) if codes else None

    @property
    def notes(self) -> list[str]:
        if self.background or not self.names:
            return []
        return ["Pixels in no region are ignored; --background NAME would make them a class."]

    def drawing(
        self, source: str, shape: Shape | None, regions: list[Region], small_on_top: bool = False
    ) -> Drawing | None:
        """For an image that was annotated. Without regions it is all background, if there is one."""
        if not self.names or not (regions or self.background):
            return None
        keys = list(self.names)
        coded = [(region, keys.index(name_key(region.name))) for region in regions]
        return Drawing(source, shape, coded, 0 if self.background else IGNORED_PIXEL, small_on_top)
