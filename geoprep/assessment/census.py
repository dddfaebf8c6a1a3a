"""Any class or value raster, read block by block as strata: its classes, or fifths of its values."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geoprep.labels.legend import Legend
from geoprep.raster.aligned import Aligned
from geoprep.raster.codes import Codes, own_legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.mosaic import open_mosaic
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.reading.glimpses import glimpses, known_values
from geoprep.raster.settling.settle import Settled
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.jit import kernel

BLOCK = 1024
MOST_CLASSES = 1000
_CACHE_BYTES = 256 << 20  # a second pass over a map of this size decodes nothing


@dataclass(frozen=True)
class Block:
    """Each cell's stratum is `codes[indices]`; an index past the codes is a blank."""

    window: Window
    cells: np.ndarray  # (band, row, column)
    codes: np.ndarray
    indices: np.ndarray
    row_hectares: np.ndarray  # of one cell in each row

    def areas(self, side: int, where: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Cells and hectares, as (tile's row, tile's column, code)."""
        shape = *(-(-length // side) for length in self.indices.shape), len(self.codes) + 1
        cells, hectares = np.zeros(shape, np.int64), np.zeros(shape)
        indices = self.indices if where is None else np.where(where, self.indices, np.uint16(len(self.codes)))
        _count(indices, self.row_hectares, side, cells, hectares)
        return cells[..., :-1], hectares[..., :-1]


@kernel
def _count(indices: np.ndarray, row_areas: np.ndarray, side: int, cells: np.ndarray, areas: np.ndarray) -> None:
    counts = np.empty((4, cells.shape[2]), np.int64)  # four tallies, so that a run does not wait on one counter
    for i in range(indices.shape[0]):
        for tile in range(cells.shape[1]):
            counts[:] = 0
            row = indices[i, tile * side : (tile + 1) * side]
            for j in range(len(row)):
                counts[j & 3, row[j]] += 1
            for index in range(cells.shape[2]):
                count = counts[0, index] + counts[1, index] + counts[2, index] + counts[3, index]
                cells[i // side, tile, index] += count
                areas[i // side, tile, index] += count * row_areas[i]


@kernel
def _numbered(cells: np.ndarray, fill: int, out: np.ndarray) -> np.ndarray:
    """The codes in order of appearance, with each cell's place among them in `out`; or too many codes."""
    numbers, codes, last, number = {fill: 0}, [fill], fill, 0
    for i in range(cells.shape[0]):
        for j in range(cells.shape[1]):
            code: Any = np.int64(cells[i, j])
            if code != last:
                if code not in numbers:
                    numbers[code] = len(codes)
                    codes.append(code)
                    if len(codes) > MOST_CLASSES + 1:
                        return np.array(codes)
                last, number = code, numbers[code]
            out[i, j] = number
    return np.array(codes)


@dataclass(frozen=True, eq=False)
class Census:
    raster: Settled
    aligned: Aligned

    @property
    def grid(self) -> Grid:
        return self.aligned.grid

    @property
    def name(self) -> str:
        return self.aligned.mosaic.name

    @property
    def holds_values(self) -> bool:
        return self.aligned.dtype.kind == "f"

    @cached_property
    def _edges(self) -> np.ndarray:
        values = known_values(glimpses(self.raster.sources))
        return np.unique(np.quantile(values, [0.2, 0.4, 0.6, 0.8], method="lower")) if len(values) else np.empty(0)

    def legend(self, codes: list[int]) -> Legend:
        """A class without a name goes by its code."""
        if not self.holds_values:
            return own_legend(self.raster.sources, codes)
        ends = ["least", *(f"{edge:.6g}" for edge in self._edges), "most"]
        return Legend.of([f"{ends[code]} to {ends[code + 1]}" for code in codes], codes)

    def blocks(self) -> list[Window]:
        return list(self.grid.whole.blocks(BLOCK, BLOCK))

    def read(self, window: Window) -> Block:
        cells = self.aligned.read(window, keep=False)
        width, height = self.grid.metres_per_cell(np.arange(window.top, window.bottom) + 0.5)
        return Block(window, cells, *self._strata(cells[0]), width * height / 1e4)

    def _strata(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.holds_values:
            codes = np.arange(len(self._edges) + 1)
            indices = sum((cells > edge for edge in self._edges), np.zeros(cells.shape, np.uint8))
            return codes, np.where(np.isnan(cells), np.uint8(len(codes)), indices)
        if cells.dtype == np.uint8 and self.aligned.fill == 255:  # as most maps are, and they need no numbering
            count = int((cells + np.uint8(1)).max())
            return np.arange(count), np.minimum(cells, np.uint8(count))
        indices = np.empty(cells.shape, np.uint16)
        codes = _numbered(cells, int(self.aligned.fill), indices)[1:]
        if len(codes) > MOST_CLASSES:
            raise GeoprepError(f"{self.name} has over {MOST_CLASSES:,} codes. If it holds values, give --kind measure.")
        return codes, np.minimum(indices - np.uint16(1), np.uint16(len(codes)))


@contextlib.contextmanager
def open_census(raster: Settled, classes: bool) -> Iterator[Census]:
    if classes and len(raster.bands) > 1:
        raise GeoprepError(f"{raster.sources[0].name} has {len(raster.bands)} bands. Pick the classes with FILE:BAND.")
    with open_mosaic(raster.sources) as plain:
        grid = plain.grid
    decoder: Any = Codes(raster.sources, grid) if classes else None
    with open_mosaic(raster.sources, decoder, PageCache(_CACHE_BYTES)) as mosaic:
        yield Census(raster, Aligned(mosaic, grid, "nearest"))
