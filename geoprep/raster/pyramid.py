"""The context of any place on a grid, for `patches` and `predict` alike. Wide scales come from shrunk rasters."""

import math
from dataclasses import dataclass, field

import numpy as np

from geoprep.bands import Band, height_index
from geoprep.context import POSITION_STEP, SCALES, context_names, measured
from geoprep.raster.crs import Reprojection
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.block_cache import PageCache, pages_under, paste
from geoprep.raster.smoothing import Surface, halved, rim_of, scale_fields, terrain_columns, with_weights
from geoprep.raster.stack import AlignedStack, Stack
from geoprep.runtime.workers import Workers

_GROUP = 512  # cells along the side of a square whose places are computed together
_PAGED_LEVEL = 3  # from here up, levels are made from remembered pages, since their windows are far wider than a group
_PAGE = _GROUP >> _PAGED_LEVEL


@dataclass(frozen=True, eq=False)
class Pyramid:
    """Level n has cells 2^n times as wide. Their edges are fixed to the ground, so cropping a raster moves none."""

    grid: Grid
    bands: list[Band]
    cells: AlignedStack
    pages: PageCache = field(default_factory=lambda: PageCache(192 << 20))

    @classmethod
    def of(cls, stack: Stack, grid: Grid) -> Pyramid:
        return cls(grid, stack.bands, stack.on(grid))

    @property
    def _anchor(self) -> np.ndarray:
        """What to add to a (column, row) of the grid to count from a corner that all levels share."""
        t = self.grid.transform
        return np.floor(np.array([t.c, -t.f]) / self.grid.res + 0.25).astype(np.int64) % _GROUP

    def at(self, centres: np.ndarray) -> np.ndarray:
        """As (place, column) in the order of `context_names`, for places given as (column, row)."""
        out = np.empty((len(centres), len(context_names(self.bands))), np.float32)
        for members in _neighbours(centres):
            out[members] = np.hstack(self._of_neighbours(centres[members]))
        return out

    def _of_neighbours(self, centres: np.ndarray) -> list[np.ndarray]:
        places, heights = centres + self._anchor, height_index(self.bands)
        near = _around(places, _PAGED_LEVEL - 1, rim_of(1.6))
        window = Window(*(side << _PAGED_LEVEL - 1 for side in near))
        cells = self._read(window.grown(1))
        own = self._at_places(cells, places - (window.left - 1, window.top - 1))
        columns, surface = [own], self._surface(cells, window)
        for number in range(len(SCALES) if len(surface.sums) else 0):
            level, deviation = max(0, number - 1), 1.6 if number else 0.8
            if level >= _PAGED_LEVEL:
                surface = self._wide(_around(places, level, rim_of(deviation)), level)
            elif level:
                surface = halved(surface)
            metres = self._metres(surface.window, level)
            fields = scale_fields(surface, places / 2**level, deviation, metres, heights is not None)
            columns.append(fields if heights is None else terrain_columns(fields, own[:, heights]))
        return [*columns, self._position(centres)]

    def _read(self, window: Window) -> np.ndarray:
        """Of anchored cells, with heights in metres and positive up."""
        left, top = self._anchor.tolist()
        cells = self.cells.read(window._replace(top=window.top - top, left=window.left - left))
        if (heights := height_index(self.bands)) is not None:
            cells[heights] *= np.float32(self.bands[heights].upward_metres)
        return cells

    def _at_places(self, cells: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Bilinear, or the cell that a place is in where a neighbour is missing or the band holds classes."""
        column, row = np.floor(places + 1e-6).astype(np.intp).T
        nearest = cells[:, row, column].T
        low = np.floor(places - 0.5)
        (column, row), (across, down) = low.astype(np.intp).T, (places - 0.5 - low).astype(np.float32).T
        upper, lower = (cells[:, i, column] * (1 - across) + cells[:, i, column + 1] * across for i in (row, row + 1))
        blended = (upper * (1 - down) + lower * down).T
        categories = np.array([band.kind == "category" for band in self.bands])
        return np.where(np.isnan(blended) | categories, nearest, blended)

    def _surface(self, cells: np.ndarray, window: Window) -> Surface:
        """`cells` have a rim of one round the window."""
        return with_weights(cells, window, height_index(self.bands), measured(self.bands), self._metres(window, 0))

    def _metres(self, window: Window, level: int) -> np.ndarray:
        """The width and height of the cells in each row, as (2, row)."""
        rows = (np.arange(window.top, window.bottom) + 0.5) * 2**level - self._anchor[1]
        return np.array(self.grid.metres_per_cell(rows), np.float32) * 2**level

    def _wide(self, window: Window, level: int) -> Surface:
        finer = Window(*(side << level - _PAGED_LEVEL for side in window))
        left, top = self._anchor.tolist()
        whole = Window(
            0, 0, *(math.ceil(side / _GROUP) * _PAGE for side in (top + self.grid.height, left + self.grid.width))
        )
        stacked = np.zeros(
            (2, len(measured(self.bands)) + 3 * (height_index(self.bands) is not None), *finer[2:]), np.float32
        )
        for page in pages_under(finer, whole, (_PAGE, _PAGE)):
            paste(page, self.pages.fetch(self, self._page, page).result(), finer, stacked)
        surface = Surface(finer, *stacked)
        for _ in range(level - _PAGED_LEVEL):
            surface = halved(surface)
        return surface

    def _page(self, page: Window) -> np.ndarray:
        window = Window(*(side << _PAGED_LEVEL for side in page))
        surface = self._surface(self._read(window.grown(1)), window)
        for _ in range(_PAGED_LEVEL):
            surface = halved(surface)
        return np.stack([surface.sums, surface.weights])

    def _position(self, centres: np.ndarray) -> np.ndarray:
        """On a sphere, so that surveys in different CRSs lie truly near or far. Without a CRS, on a plane."""
        x, y = self.grid.to_world(*centres.T)
        crs, metres = self.grid.crs, np.column_stack([x, y, np.zeros(len(x))])
        if crs and crs.geodetic_crs and crs.ellipsoid:
            east, north = np.radians(Reprojection(crs, crs.geodetic_crs)(x, y))
            directions = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
            metres = crs.ellipsoid.semi_major_metre * np.column_stack(directions)
        steps = np.rint(metres / POSITION_STEP)
        return np.hstack([steps, metres - steps * POSITION_STEP]).astype(np.float32)


def contexts_at(stack: Stack, x: np.ndarray, y: np.ndarray, pool: Workers) -> np.ndarray:
    """Of places in the raster's CRS, on its own grid."""
    pyramid = Pyramid.of(stack, stack.base.grid)
    centres = np.column_stack(pyramid.grid.to_cells(x, y))
    groups, out = _neighbours(centres), np.empty((len(x), len(context_names(stack.bands))), np.float32)
    for members, values in zip(groups, pool.in_order(pyramid.at, (centres[group] for group in groups)), strict=True):
        out[members] = values
    return out


def _neighbours(centres: np.ndarray) -> list[np.ndarray]:
    """The places in each square of the grid."""
    squares = np.floor(centres / _GROUP).astype(np.int64) @ [1, 1 << 32]
    order = np.argsort(squares, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(squares[order])) + 1) if len(order) else []


def _around(places: np.ndarray, level: int, rim: int) -> Window:
    """The cells of a level from which the places are interpolated, with a rim."""
    (left, top), (right, bottom) = (
        np.floor(end(places, axis=0) / 2**level - 0.5).astype(int) for end in (np.min, np.max)
    )
    return Window(int(top), int(left), int(bottom - top) + 2, int(right - left) + 2).grown(rim)
