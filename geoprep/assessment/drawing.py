"""A stratified random sample of a map's cells, in which each stratum's points are spread over its ground."""

import bisect
from dataclasses import dataclass

import numpy as np

from geoprep.assessment.census import BLOCK, Census
from geoprep.raster.grid import Window
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.workers import Workers

MOST_POINTS = 1_000_000
_MOST_TILES, _ENOUGH_FOR_A_CLASS = 4096, 50


@dataclass(frozen=True)
class Frame:
    """The cells and hectares of each stratum in each square tile, as (row, column, stratum)."""

    side: int
    codes: list[int]
    cells: np.ndarray
    hectares: np.ndarray

    @classmethod
    def of(cls, census: Census, pool: Workers) -> Frame:
        grid = census.grid
        side = 1 << int(np.clip(np.ceil(np.log2(grid.height * grid.width / _MOST_TILES) / 2), 2, np.log2(BLOCK)))

        def counted(window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            block = census.read(window)
            cells, hectares = block.areas(side)
            present = cells.any(axis=(0, 1))
            return block.codes[present], cells[..., present], hectares[..., present]

        parts = list(pool.in_order(counted, census.blocks()))
        codes = np.unique(np.concatenate([part[0] for part in parts]))
        if not len(codes):
            raise GeoprepError(f"{census.name} has no data.")
        totals = np.zeros((2, -(-grid.height // side), -(-grid.width // side), len(codes)))
        for window, (own, cells, hectares) in zip(census.blocks(), parts, strict=True):
            top, left, (height, width) = window.top // side, window.left // side, cells.shape[:2]
            totals[:, top : top + height, left : left + width, np.searchsorted(codes, own)] = cells, hectares
        return cls(side, codes.tolist(), totals[0].astype(np.int64), totals[1])

    @property
    def sizes(self) -> np.ndarray:
        return self.cells.sum(axis=(0, 1))

    @property
    def areas(self) -> np.ndarray:
        return self.hectares.sum(axis=(0, 1))

    def allocation(self, count: int) -> np.ndarray:
        """In proportion to area, but each stratum gets 50, or two thirds of an equal share, or all its cells."""
        least = np.minimum(max(2, min(_ENOUGH_FOR_A_CLASS, 2 * count // (3 * len(self.codes)))), self.sizes)
        if not least.sum() <= count <= self.sizes.sum():
            raise GeoprepError(
                f"--count is {count:,}. The map's {len(self.codes)} strata need {least.sum():,} points or more, and it "
                f"has {self.sizes.sum():,} cells."
            )
        low, high = 0.0, float((self.sizes / self.areas).max())
        for _ in range(100):
            density = (low + high) / 2
            shares = np.clip(density * self.areas, least, self.sizes)
            low, high = (density, high) if shares.sum() < count else (low, density)
        whole = np.floor(shares + 1e-9).astype(int)
        whole[np.argsort(whole - shares, kind="stable")[: count - whole.sum()]] += 1
        return whole

    def count_for(self, precision: float, accuracy: float) -> int:
        """The fewest points that give overall accuracy to within `precision`, at 95%, if each class has `accuracy`."""
        shares, most = self.areas / self.areas.sum(), int(min(self.sizes.sum(), MOST_POINTS))
        counts = range(int(np.minimum(2, self.sizes).sum()), most)

        def suffices(count: int) -> bool:
            variance = np.sum(shares**2 * accuracy * (1 - accuracy) / np.maximum(self.allocation(count) - 1, 1))
            return bool(1.96 * variance**0.5 <= precision)

        return counts.start + bisect.bisect_left(counts, True, key=suffices)


def draw(census: Census, frame: Frame, counts: np.ndarray, seed: int, pool: Workers) -> np.ndarray:
    """Rows of (stratum, row, column). Every hectare of a stratum is as likely as any other to be drawn."""
    random, side = np.random.default_rng(seed), frame.side
    order, hits = _curve(frame.cells.shape[:2], random), np.zeros(frame.cells.shape, np.int64)
    for stratum, count in enumerate(counts):
        hectares, cells = (part[..., stratum].ravel()[order] for part in (frame.hectares, frame.cells))
        ends = np.cumsum(hectares) / hectares.sum()
        taken = np.diff(np.floor(count * np.append(0, ends / ends[-1]) + random.random())).astype(int)
        hits[..., stratum].flat[order] = cells if count == cells.sum() else np.minimum(taken, cells)

    def of_block(window: Window) -> list[np.ndarray]:
        tiles = Window(window.top // side, window.left // side, *(-(-length // side) for length in window[2:]))
        wanted = tiles.of(np.moveaxis(hits, 2, 0))
        if not wanted.any():
            return []
        block, dice, drawn = census.read(window), np.random.default_rng([seed, *window]), []
        for stratum, top, left in np.argwhere(wanted).tolist():
            tile = Window(top * side, left * side, side, side)
            rows, columns = np.nonzero(tile.of(block.indices) == np.flatnonzero(block.codes == frame.codes[stratum])[0])
            weights = block.row_hectares[tile.top + rows]
            for cell in dice.choice(len(rows), wanted[stratum, top, left], replace=False, p=weights / weights.sum()):
                drawn.append(
                    np.array([stratum, window.top + tile.top + rows[cell], window.left + tile.left + columns[cell]])
                )
        return drawn

    return np.array([point for points in pool.in_order(of_block, census.blocks()) for point in points])


def _curve(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """The tiles in an order that finishes each quadrant before the next, with quadrants shuffled at every level."""
    row, column = np.indices(shape).reshape(2, -1)
    keys = []
    for level in range(max(shape).bit_length()):
        nodes = (row >> level) * shape[1] + (column >> level)
        keys.append(random.random(nodes.max() + 1)[nodes])
    return np.lexsort(keys)
