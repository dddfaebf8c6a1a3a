"""Patches at points, to the geometry in docs/conventions.md."""

import enum
import functools
from dataclasses import dataclass

import numpy as np

from geoprep.limits import MAPPED, Limits
from geoprep.raster.mosaic import window_around
from geoprep.raster.stack import Sampler, Stack
from geoprep.runtime.workers import Workers
from geoprep.store.schema import PatchShape

_TASK_ROWS, _TASK_COLUMNS, _SWATH_BLOCKS = 512, 2048, 8
_TASK_BYTES = 8 << 20
_MOST_FAILED_DRAWS = 200_000
_MAP_PLACES = 400


class Verdict(enum.IntEnum):
    KEPT = 0
    NO_COORDINATES = 1
    OUTSIDE = 2
    NO_CENTRE = 3
    TOO_MANY_GAPS = 4


REASONS = ("", "no coordinates", "outside the raster", "no data at the centre", "too few valid cells")


Task = tuple[np.ndarray, np.ndarray]  # indices into the caller's points, and their (column, row)


@dataclass(frozen=True)
class Cutter:
    stack: Stack
    shapes: list[PatchShape]
    min_valid: float

    def tasks(self, x: np.ndarray, y: np.ndarray) -> list[Task]:
        """The points near the raster, block by block. The order depends only on the points and the file's layout."""
        grid = self.stack.base.grid
        centres = np.column_stack(grid.to_cells(x, y))
        points = np.flatnonzero(((centres >= -1) & (centres <= (grid.width + 1, grid.height + 1))).all(axis=1))
        column, row = (np.maximum(centres[points], 0) // (_TASK_COLUMNS, _TASK_ROWS)).astype(np.int64).T
        # Down a tiled file in swaths, so that the pages between two rows of blocks are still in the cache.
        swath = column // _SWATH_BLOCKS * (self.stack.base.sources[0].block_shape[1] <= _TASK_COLUMNS)
        block = (swath * (row.max(initial=0) + 1) + row) * (column.max(initial=0) + 1) + column
        order = np.lexsort((centres[points, 0], block))
        sample_bytes = 4 * len(self.stack.band_names) * max(shape.span for shape in self.shapes) ** 2
        most = max(1, _TASK_BYTES // sample_bytes)
        blocks = np.split(points[order], np.flatnonzero(np.diff(block[order])) + 1)
        parts = (members[start : start + most] for members in blocks for start in range(0, len(members), most))
        return [(part, centres[part]) for part in parts]

    def cut(self, task: Task) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Rows of (point, verdict), and the patches of the points that are kept."""
        points, centres = task
        patches = self._patches(centres, [shape for shape in self.shapes if shape.scale == 1])
        verdicts = np.full(len(points), Verdict.KEPT, np.int8)
        gappy = np.zeros(len(points), bool)
        for values in patches.values():
            gaps = np.isnan(values[:, 0]).reshape(len(points), -1)
            suspects = np.flatnonzero(gaps.any(axis=1))
            gappy[suspects] = True
            verdicts[suspects[1 - gaps[suspects].mean(axis=1) < self.min_valid - 1e-12]] = Verdict.TOO_MANY_GAPS
        if gappy.any():
            verdicts[np.flatnonzero(gappy)[~self.has_data(centres[gappy])]] = Verdict.NO_CENTRE
        kept = verdicts == Verdict.KEPT
        if not kept.all():
            patches = {name: values[kept] for name, values in patches.items()}
        patches |= self._patches(centres[kept], [shape for shape in self.shapes if shape.scale > 1])
        return np.column_stack([points, verdicts]), patches

    def has_data(self, centres: np.ndarray) -> np.ndarray:
        """Whether the source cell under each (column, row) has a value."""
        base = self.stack.base
        return ~np.isnan(base.sample(base.grid, centres - 0.5, (1, 1), "nearest")[:, 0, 0, 0])

    def _patches(self, centres: np.ndarray, shapes: list[PatchShape]) -> dict[str, np.ndarray]:
        return patches_at(self._sampler, centres, shapes)

    @functools.cached_property
    def _sampler(self) -> Sampler:
        return self.stack.sampler(self.stack.base.grid)

    def random_places(self, count: int, seed: int, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` places, uniform over everywhere that a sample would be kept."""
        screen = Cutter(self.stack.base_only(), [shape for shape in self.shapes if shape.scale == 1], self.min_valid)
        random, found = np.random.default_rng(seed), np.empty((0, 2))
        grid, drawn = self.stack.base.grid, 0
        fits = all(
            min(s.size, grid.width) * min(s.size, grid.height) >= self.min_valid * s.size**2 for s in screen.shapes
        )
        while fits and len(found) < count and (len(found) or drawn < _MOST_FAILED_DRAWS):
            success = (len(found) + 1) / (drawn + 1)
            draws = int(min(1.05 * (count - len(found)) / success + 100, 2e6, 2e6 if drawn else 500))
            places = self._draw(draws, random)
            kept = np.zeros(len(places), bool)
            for facts in workers.in_order(lambda task: screen.cut(task)[0], screen.tasks(*places.T)):
                kept[facts[:, 0]] = facts[:, 1] == Verdict.KEPT
            found, drawn = np.concatenate([found, places[kept]]), drawn + draws
        return found[:count, 0], found[:count, 1]

    def _draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Uniform over the union of the sources' boxes, which may be a small part of the mosaic."""
        base = self.stack.base
        boxes = np.array([window_around(source.grid, base.grid) for source in base.sources], float)
        low, size = boxes[:, [1, 0]], boxes[:, [3, 2]]
        owner = random.choice(len(boxes), count, p=size.prod(axis=1) / size.prod(axis=1).sum())
        places = low[owner] + random.random((count, 2)) * size[owner]
        fresh = np.ones(count, bool)
        overlaps = ((low[:, None] < (low + size)[None]) & ((low + size)[:, None] > low[None])).all(axis=2)
        for earlier, later in zip(*np.nonzero(np.triu(overlaps, 1)), strict=True):
            mine = np.flatnonzero(owner == later)
            fresh[mine] &= ~((places[mine] >= low[earlier]) & (places[mine] < low[earlier] + size[earlier])).all(axis=1)
        return np.column_stack(base.grid.to_world(*places[fresh].T))


def map_places(stack: Stack, columns: dict[str, np.ndarray], pool: Workers) -> list[list[float]]:
    """Random (x, y) of the ground that a model of these samples would map."""
    cutter, grid = Cutter(stack, [PatchShape(1)], 0), stack.base.grid
    surveyed = np.flatnonzero(columns["row"] >= 0)
    surveyed = surveyed[:: len(surveyed) // _MAP_PLACES + 1]
    x, y = cutter.random_places(_MAP_PLACES, 0, pool)
    at_samples, at_places = (
        stack.sampler(grid)(np.floor(np.column_stack(grid.to_cells(*places))), (1, 1))[..., 0, 0].T
        for places in ((columns["x"][surveyed], columns["y"][surveyed]), (x, y))
    )
    mapped = Limits.of(stack.bands, list(at_samples)).reasons(stack.bands, at_places) == MAPPED
    return np.column_stack([x, y])[mapped].tolist()


def patches_at(sample: Sampler, centres: np.ndarray, shapes: list[PatchShape]) -> dict[str, np.ndarray]:
    """Sample the widest even and the widest odd span; every other patch is a crop or an average of those."""
    patches = {}
    for parity in {shape.span % 2 for shape in shapes}:
        family = [shape for shape in shapes if shape.span % 2 == parity]
        widest = max(shape.span for shape in family)
        cells = sample(centres - widest / 2, (widest, widest))
        for shape in family:
            crop = slice((widest - shape.span) // 2, (widest + shape.span) // 2)
            patches[shape.name] = coarsened(cells[..., crop, crop], shape.scale, sample.categories)
    return {shape.name: patches[shape.name] for shape in shapes}


def coarsened(cells: np.ndarray, scale: int, categories: list[int]) -> np.ndarray:
    """The mean of each square of cells; in a band of categories, its middle cell."""
    if scale == 1:
        return cells
    from geoprep.raster.resampling.kernels import block_means  # numba is slow to load

    *leading, height, width = cells.shape
    out = np.empty((*leading, height // scale, width // scale), np.float32)
    block_means(np.ascontiguousarray(cells).reshape(-1, height, width), scale, out.reshape(-1, *out.shape[-2:]))
    out[:, categories] = cells[:, categories, scale // 2 :: scale, scale // 2 :: scale]
    return out
