"""A few pages of a mosaic, the same each time, from which to judge its bands."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geoprep.raster.grid import Window
from geoprep.raster.reading.decoding import Measurements
from geoprep.raster.reading.handles import Handles
from geoprep.raster.reading.lattice import page_shape
from geoprep.raster.reading.source import Source

_PAGES, _FEWEST_PAGES, _ENOUGH_CELLS = 12, 3, 1 << 19
_MOST_PLAIN_PAGES, _MOST_EMPTY_PAGES = 64, 2048


@dataclass(frozen=True)
class Glimpse:
    source: Source
    window: Window
    values: np.ndarray  # (band, row, column), NaN for no data
    fills: list[list[float]]  # the undeclared fill values of each band

    @classmethod
    def of(cls, source: Source, window: Window, handles: Handles) -> Glimpse:
        stored, valid, fills = source.read_with_fills(window, handles)
        values = Measurements()(stored, source)
        return cls(source, window, values if valid is None else np.where(valid, values, np.float32(np.nan)), fills)


def glimpses(sources: list[Source], pages: int = _PAGES, within: Window | None = None) -> list[Glimpse]:
    """Random pages that have data, until some of them vary. `within` limits them to a window of each source."""
    found: list[Glimpse] = []
    varied = cells = 0
    with contextlib.closing(Handles()) as handles:
        for tried, (source, page) in enumerate(_shuffled_pages(sources, within), 1):
            glimpse = Glimpse.of(source, page, handles)
            low, high = np.fmin.reduce(glimpse.values, axis=(1, 2)), np.fmax.reduce(glimpse.values, axis=(1, 2))
            if (low < high).any():
                varied, cells = varied + 1, cells + glimpse.values.size
            if (low < high).any() or (len(found) < pages and ((low == high).any() or any(glimpse.fills))):
                found.append(glimpse)
            enough = varied >= pages or (varied >= _FEWEST_PAGES and cells >= _ENOUGH_CELLS)
            if enough or (found and tried >= _MOST_PLAIN_PAGES):
                break
    return found


def known_values(seen: list[Glimpse], place: int = 0) -> np.ndarray:
    """Up to about 10,000 values of one band from each page."""
    known = (glimpse.values[place][~np.isnan(glimpse.values[place])] for glimpse in seen)
    return np.concatenate([np.empty(0, np.float32), *(values[:: len(values) // 10_000 | 1] for values in known)])


def _shuffled_pages(sources: list[Source], within: Window | None) -> Iterator[tuple[Source, Window]]:
    windows = [within or source.grid.whole for source in sources]
    shapes = np.array([page_shape(source) for source in sources])
    counts = -(-np.array([window[2:] for window in windows]) // shapes)
    starts = np.append(0, counts.prod(axis=1).cumsum())
    for number in np.random.default_rng(0).choice(starts[-1], min(starts[-1], _MOST_EMPTY_PAGES), replace=False):
        owner = int(np.searchsorted(starts, number, side="right")) - 1
        row, column = divmod(int(number - starts[owner]), int(counts[owner, 1]))
        (height, width), window = shapes[owner].tolist(), windows[owner]
        page = Window(window.top + row * height, window.left + column * width, height, width)
        yield sources[owner], page.overlap(window) or page
