"""A grid: CRS, transform and shape as one value."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from affine import Affine
from pyproj import CRS

from geoprep.raster.crs import Reprojection, same_crs

# Positions this close to a whole cell, in cells, are on it. The rest is rounding in the coordinates.
SNAP = 1e-6


class Window(NamedTuple):
    """Whole cells of a grid. A window may reach past the grid's edges."""

    top: int
    left: int
    height: int
    width: int

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def ranges(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The window as rasterio takes it."""
        return (self.top, self.bottom), (self.left, self.right)

    def grown(self, cells: int) -> Window:
        return Window(self.top - cells, self.left - cells, self.height + 2 * cells, self.width + 2 * cells)

    def overlap(self, other: Window) -> Window | None:
        top, left = max(self.top, other.top), max(self.left, other.left)
        height = min(self.bottom, other.bottom) - top
        width = min(self.right, other.right) - left
        return Window(top, left, height, width) if height > 0 and width > 0 else None

    def relative_to(self, other: Window) -> Window:
        return Window(self.top - other.top, self.left - other.left, self.height, self.width)

    def of(self, array: np.ndarray) -> np.ndarray:
        """This window's view of an array whose last axes are rows and columns."""
        return array[..., self.top : self.bottom, self.left : self.right]

    def blocks(self, height: int, width: int) -> Iterator[Window]:
        """Cover the window row by row; the last blocks are smaller."""
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Window(top, left, min(height, self.bottom - top), min(width, self.right - left))

    def in_swaths(self, side: int) -> Iterator[Window]:
        """Square blocks, down one strip of 16 after another, so that neighbours come soon after each other."""
        for swath in self.blocks(self.height, 16 * side):
            yield from swath.blocks(side, side)


def snapped(cells: np.ndarray) -> np.ndarray:
    whole = np.rint(cells)
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(cells - whole) < SNAP, whole, cells)


@dataclass(frozen=True)
class Grid:
    """Cell coordinates count from the top-left corner, so the first cell's centre is (0.5, 0.5)."""

    crs: CRS | None
    transform: Affine
    height: int
    width: int

    @classmethod
    def covering(cls, crs: CRS | None, bounds: tuple[float, ...], res: tuple[float, float]) -> Grid:
        """The north-up grid that starts at the top-left corner of `bounds` and covers them."""
        west, south, east, north = bounds
        height = math.ceil((north - south) / res[1] - SNAP)
        width = math.ceil((east - west) / res[0] - SNAP)
        return cls(crs, Affine(res[0], 0, west, 0, -res[1], north), height, width)

    @property
    def whole(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def res(self) -> tuple[float, float]:
        t = self.transform
        return math.hypot(t.a, t.d), math.hypot(t.b, t.e)

    @property
    def north_up(self) -> bool:
        t = self.transform
        return bool(t.b == 0 and t.d == 0 and t.a > 0 > t.e)

    @property
    def geographic(self) -> bool:
        return self.crs is not None and self.crs.is_geographic

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east, north."""
        x, y = self.to_world(np.array([0, self.width] * 2), np.array([0, 0, self.height, self.height]))
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def centre(self) -> tuple[float, float]:
        x, y = self.to_world(np.array(self.width / 2), np.array(self.height / 2))
        return float(x), float(y)

    def cut(self, window: Window) -> Grid:
        t = self.transform
        x, y = self.to_world(np.array(window.left), np.array(window.top))
        return Grid(self.crs, Affine(t.a, t.b, float(x), t.d, t.e, float(y)), window.height, window.width)

    def coarsened(self, factor: int) -> Grid:
        """The grid from the same corner whose cells are `factor` times as wide."""
        t = self.transform
        wider = Affine(t.a * factor, t.b * factor, t.c, t.d * factor, t.e * factor, t.f)
        return Grid(self.crs, wider, -(-self.height // factor), -(-self.width // factor))

    def cells_of(self, x: np.ndarray, y: np.ndarray, crs: CRS | None) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows of coordinates in any CRS."""
        x, y = Reprojection(crs, self.crs)(x, y)
        return self.to_cells(self.wrapped(x), y)

    def to_world(self, column: np.ndarray, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        t = self.transform
        return t.c + t.a * column + t.b * row, t.f + t.d * column + t.e * row

    def wrapped(self, x: np.ndarray) -> np.ndarray:
        """Longitudes moved by whole turns to lie nearest this grid. Other coordinates pass through."""
        if not self.geographic:
            return x
        t = self.transform
        centre = t.c + (t.a * self.width + t.b * self.height) / 2
        with np.errstate(invalid="ignore"):
            return x - 360 * np.floor((x - centre + 180) / 360)

    def to_cells(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns and rows of world coordinates."""
        t = self.transform
        east, north, determinant = x - t.c, y - t.f, t.a * t.e - t.b * t.d
        with np.errstate(invalid="ignore"):
            return (t.e * east - t.b * north) / determinant, (t.a * north - t.d * east) / determinant

    def offset_in(self, other: Grid) -> tuple[float, float] | None:
        """The column and row of this grid's corner in `other`, if they differ only by a shift."""
        mine, theirs = self.transform, other.transform
        drift = max(abs(mine.a - theirs.a), abs(mine.b - theirs.b), abs(mine.d - theirs.d), abs(mine.e - theirs.e))
        if drift * max(self.width, self.height) > 1e-4 * min(self.res) or not same_crs(self.crs, other.crs):
            return None
        column, row = other.to_cells(np.array(mine.c), np.array(mine.f))
        return float(snapped(column)), float(snapped(row))

    def bounds_in(self, crs: CRS | None) -> tuple[float, float, float, float]:
        """The bounds in another CRS. Across the antimeridian, east is above 180."""
        return Reprojection(self.crs, crs).bounds(self.bounds)

    def metres_per_cell(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The width and height of the cells in some rows. Without a CRS, units count as metres."""
        res_x, res_y = self.res
        if self.crs is None or not self.crs.is_geographic:
            unit = self.crs.axis_info[0].unit_conversion_factor if self.crs and self.crs.axis_info else 1.0
            nominal = np.array([res_x, res_y]) * unit
            # Grid distances are used as they are, unless the projection stretches them as Web Mercator does.
            if (
                self.crs
                and self.crs.is_projected
                and (abs(self._on_ground(np.array([self.height / 2]))[:, 0] / nominal - 1) > 0.05).any()
            ):
                width, height = self._on_ground(row.ravel())
                return width.reshape(row.shape), height.reshape(row.shape)
            return np.full(row.shape, nominal[0]), np.full(row.shape, nominal[1])
        geod = self.crs.get_geod()
        assert geod is not None
        latitude = np.radians(np.clip(self.to_world(np.array(self.width / 2), row)[1], -89.999, 89.999))
        squash = 1 - geod.es * np.sin(latitude) ** 2
        parallel = geod.a * np.cos(latitude) / np.sqrt(squash)
        meridian = geod.a * (1 - geod.es) / squash**1.5
        return np.radians(res_x) * parallel, np.radians(res_y) * meridian

    def _on_ground(self, row: np.ndarray) -> np.ndarray:
        """The geodesic width and height of the middle column's cells."""
        assert self.crs
        to_degrees, geod = Reprojection(self.crs, self.crs.geodetic_crs), self.crs.get_geod()
        assert geod
        across, down = np.eye(2)[..., None] / 2
        ends = [to_degrees(*self.to_world(self.width / 2 + side * across, row + side * down)) for side in (-1, 1)]
        return np.asarray(geod.inv(*ends[0], *ends[1])[2])

    @property
    def cell_metres(self) -> tuple[float, float]:
        """The size of the central cell."""
        width, height = self.metres_per_cell(np.array(self.height / 2))
        return float(width), float(height)


def coarsening(source: Grid, target: Grid) -> float:
    """How many source cells one target cell spans along a side, near the middle."""
    for first, second, power in ((target, source, 1), (source, target, -1)):
        column = first.width / 2 + np.array([0, 1, 0])
        row = first.height / 2 + np.array([0, 0, 1])
        x, y = Reprojection(first.crs, second.crs)(*first.to_world(column, row))
        u, v = second.to_cells(second.wrapped(x), y)
        with np.errstate(invalid="ignore"):
            area = abs((u[1] - u[0]) * (v[2] - v[0]) - (u[2] - u[0]) * (v[1] - v[0]))
        if 0 < area < math.inf:
            return float(area ** (power / 2))
    return 1.0


def describe_bounds(bounds: tuple[float, ...]) -> str:
    west, south, east, north = bounds
    return f"x {west:.8g} to {east:.8g}, y {south:.8g} to {north:.8g}"
