"""Sources whose cells line up, read as one raster."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.block_cache import PageCache, pages_under, paste
from geoprep.raster.reading.decoding import Decoder
from geoprep.raster.reading.handles import Handles
from geoprep.raster.reading.source import Source

_PAGE_SIDE = 256
_LINED_UP = 1e-3  # cells
_MOST_SOURCE_CELLS = 1 << 23  # read at once, unless a single window needs more


@dataclass(frozen=True)
class Reader:
    """Decodes the pages of sources and remembers them."""

    decoder: Decoder
    cache: PageCache
    handles: Handles

    def page(self, source: Source, window: Window) -> np.ndarray:
        stored, mask = source.read(window, self.handles)
        if mask is not None and source.nodata is not None:
            stored = np.where(mask, stored, stored.dtype.type(source.nodata))
        elif mask is not None:
            stored = np.where(mask, stored, np.nan)
        return self.decoder(stored, source)

    def pieces(self, source: Source, window: Window) -> Iterator[tuple[Window, np.ndarray]]:
        """Decoded pages that cover a window. A small one in a tiled file is read alone, and not remembered."""
        shape, inside = page_shape(source), window.overlap(source.grid.whole)
        if inside and shape[1] <= 2 * _PAGE_SIDE and max(window.height, window.width) <= _PAGE_SIDE // 2:
            yield inside, self.page(source, inside)
            return
        pages = pages_under(window, source.grid.whole, shape)
        load = functools.partial(self.page, source)
        # Ask for a few pages before waiting for any: another thread may be decoding some of them.
        for batch in (pages[start : start + 16] for start in range(0, len(pages), 16)):
            promises = [self.cache.fetch(source, load, page) for page in batch]
            yield from zip(batch, (promise.result() for promise in promises), strict=True)


def page_shape(source: Source) -> tuple[int, int]:
    """Whole blocks of the file, grouped to a size that is worth a read."""
    height, width = source.block_shape
    width *= max(1, _PAGE_SIDE // width)
    height *= max(1, round(min(_PAGE_SIDE, (8 * _PAGE_SIDE**2) / width) / height))
    return min(height, max(1, (1 << 24) // width)), width


class Lattice:
    """Where sources overlap, the first one with data wins."""

    def __init__(self, placed: list[tuple[Source, int, int]], reader: Reader) -> None:
        first = placed[0][0].grid
        boxes = np.array([(top, left, top + s.grid.height, left + s.grid.width) for s, top, left in placed])
        top, left = boxes[:, :2].min(axis=0).tolist()
        bottom, right = boxes[:, 2:].max(axis=0).tolist()
        self.grid: Grid = first.cut(Window(top, left, bottom - top, right - left))
        self._reader = reader
        self._sources = [source for source, _, _ in placed]
        self._boxes = boxes - [top, left, top, left]
        self.extent = self.grid.whole
        turn = 360 / first.res[0]
        if first.geographic and abs(turn - round(turn)) < _LINED_UP and self.grid.width >= round(turn):
            # A raster round the whole globe continues past its own east and west edges.
            shift = np.array([0, round(turn), 0, round(turn)])
            self._sources *= 3
            self._boxes = np.concatenate([self._boxes, self._boxes - shift, self._boxes + shift])
            self.extent = Window(0, -round(turn), self.grid.height, self.grid.width + 2 * round(turn))

    def read(self, window: Window) -> np.ndarray:
        """Decoded cells as (band, row, column), with no data outside the sources."""
        decoder = self._reader.decoder
        out = np.full((len(self._sources[0].band_names), window.height, window.width), decoder.fill, decoder.dtype)
        top, left, bottom, right = self._boxes.T
        touched = (top < window.bottom) & (bottom > window.top) & (left < window.right) & (right > window.left)
        for order, index in enumerate(np.flatnonzero(touched).tolist()):
            source = self._sources[index]
            local = window._replace(top=window.top - int(top[index]), left=window.left - int(left[index]))
            for page, values in self._reader.pieces(source, local):
                paste(page, values, local, out, only=decoder.fill if order else None)
        return out

    def reads(self, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[np.ndarray, Window]]:
        """Windows to read for boxes from `low` to `high` (column, row), with the boxes that each serves."""
        extent = self.extent
        near = ((high > (extent.left, extent.top)) & (low < (extent.right, extent.bottom))).all(axis=1)
        return _reads(np.flatnonzero(near), low, high)


def _reads(chosen: np.ndarray, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[np.ndarray, Window]]:
    """Source windows that each serve many output windows, without reading far more than those need."""
    if len(chosen) == 0:
        return
    (left, top), (right, bottom) = low[chosen].min(axis=0), high[chosen].max(axis=0)
    window = Window(int(top), int(left), int(bottom - top), int(right - left))
    needed = ((high[chosen] - low[chosen] + 64).prod(axis=1)).sum()
    if len(chosen) == 1 or window.height * window.width <= min(_MOST_SOURCE_CELLS, needed):
        yield chosen, window
        return
    ordered = chosen[np.argsort(low[chosen, int(window.height > window.width)], kind="stable")]
    for half in np.array_split(ordered, 2):
        yield from _reads(half, low, high)


def lattices(sources: list[Source], reader: Reader) -> list[Lattice]:
    """Group sources by the lattice that their cells lie on, keeping their priority where they overlap."""
    groups: list[list[tuple[Source, int, int]]] = []
    boxes, members = np.empty((len(sources), 4)), np.empty(len(sources), int)
    for index, source in enumerate(sources):
        west, south, east, north = boxes[index] = source.grid.bounds_in(sources[0].grid.crs)
        slack = 0.01 * min(sources[0].grid.res)
        earlier = boxes[:index]
        overlapped = (earlier[:, :2] < (east - slack, north - slack)) & (earlier[:, 2:] > (west + slack, south + slack))
        # Joining a group must not lift a source above an earlier one that it overlaps.
        for member in range(members[:index][overlapped.all(axis=1)].max(initial=0), len(groups)):
            place = _place(source.grid, groups[member][0][0].grid)
            if place is not None:
                groups[member].append((source, *place))
                break
        else:
            member = len(groups)
            groups.append([(source, 0, 0)])
        members[index] = member
    return [Lattice(group, reader) for group in groups]


def _place(grid: Grid, anchor: Grid) -> tuple[int, int] | None:
    offset = grid.offset_in(anchor)
    if offset is None:
        return None
    column, row = offset
    if anchor.geographic:
        turn = 360 / anchor.res[0]
        column -= turn * round((column + (grid.width - anchor.width) / 2) / turn)
    lined_up = max(abs(column - round(column)), abs(row - round(row))) < _LINED_UP
    return (round(row), round(column)) if lined_up else None
