"""A mosaic seen on another grid, computed in fixed blocks so that a cell's value never depends on who asks."""

import math

import numpy as np

from geoprep.raster.grid import Grid, Window, coarsening
from geoprep.raster.mosaic import Mosaic
from geoprep.raster.reading.block_cache import pages_under, paste
from geoprep.raster.resampling.methods import Method


def default_method(mosaic: Mosaic, grid: Grid) -> Method:
    """Use every source cell when coarsening; otherwise interpolate measurements and pick classes."""
    ratio = coarsening(mosaic.grid, grid)
    if mosaic.reader.decoder.dtype.kind == "f" and not mosaic.holds_classes:
        return "average" if ratio > 1.5 else "bilinear"
    return "mode" if ratio > 1.2 else "nearest"


class Aligned:
    def __init__(self, mosaic: Mosaic, grid: Grid, method: Method) -> None:
        self.mosaic, self.grid, self._method = mosaic, grid, method
        self.dtype, self.fill = mosaic.reader.decoder.dtype, mosaic.reader.decoder.fill
        self.bands = len(mosaic.band_names)
        self._shift = mosaic.shift_of(grid)
        # A block should draw on no more than about 2,000 x 2,000 source cells.
        sources = {source.grid.res: source for source in mosaic.sources}.values()
        ratio = max(coarsening(source.grid, grid) for source in sources) * math.sqrt(self.bands)
        self.side = 1 << int(np.clip(math.log2(2048 / ratio), 0, 10))

    def block(self, window: Window) -> np.ndarray:
        corner = np.array([[window.left, window.top]], float)
        return self.mosaic.sample(self.grid, corner, (window.height, window.width), self._method)[0]

    def read(self, window: Window, keep: bool = True) -> np.ndarray:
        """Any window as (band, row, column); no data past the grid. `keep` remembers blocks for nearby windows."""
        inside = window.overlap(self.grid.whole)
        if self._shift is not None and inside:
            cells = self.mosaic.read(
                inside._replace(top=inside.top + self._shift[0], left=inside.left + self._shift[1])
            )
            rims = (
                (inside.top - window.top, window.bottom - inside.bottom),
                (inside.left - window.left, window.right - inside.right),
            )
            return cells if inside == window else np.pad(cells, ((0, 0), *rims), constant_values=self.fill)
        pages = pages_under(window, self.grid.whole, (self.side, self.side))
        if pages == [window] and not keep:
            return self.block(window)
        out = np.full((self.bands, window.height, window.width), self.fill, self.dtype)
        for page in pages:
            values = self.mosaic.reader.cache.fetch(self, self.block, page).result() if keep else self.block(page)
            paste(page, values, window, out)
        return out
