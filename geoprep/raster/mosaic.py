"""The sampling core: any number of sources, sampled once onto windows of any grid."""

import contextlib
from collections.abc import Iterator

import numpy as np

from geoprep.raster.grid import SNAP, Grid, Window, snapped
from geoprep.raster.reading.block_cache import PageCache, is_missing
from geoprep.raster.reading.decoding import Decoder, Measurements
from geoprep.raster.reading.handles import Handles, gdal_settings
from geoprep.raster.reading.lattice import Lattice, Reader, lattices
from geoprep.raster.reading.source import Source
from geoprep.raster.resampling.methods import Method
from geoprep.raster.resampling.shifting import shift
from geoprep.runtime.errors import GeoprepError


class Mosaic:
    """Sources with the same bands. Its grid extends the first source's, north up, over all of them."""

    def __init__(self, sources: list[Source], reader: Reader) -> None:
        first = sources[0]
        for source in sources[1:]:
            if (source.grid.crs is None) != (first.grid.crs is None):
                lacking = first if first.grid.crs is None else source
                raise GeoprepError(f"{lacking.name} has no CRS, unlike other pieces. Give one with --raster-crs.")
        self.sources = sources
        self.reader = reader
        self.band_names = first.band_names
        self.holds_classes = all(band.kind == "category" for band in first.bands)
        self.name = first.name if len(sources) == 1 else f"{first.name} and {len(sources) - 1} more"
        self._lattices = lattices(sources, reader)
        self.grid = self._common_grid()

    def _common_grid(self) -> Grid:
        grid = self._lattices[0].grid
        if not grid.north_up:
            grid = Grid.covering(grid.crs, grid.bounds, grid.res)
        boxes = np.array([window_around(lattice.grid, grid) for lattice in self._lattices])
        top, left = boxes[:, :2].min(axis=0).tolist()
        bottom, right = (boxes[:, :2] + boxes[:, 2:]).max(axis=0).tolist()
        return grid.cut(Window(top, left, bottom - top, right - left))

    def covers(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which points, in the mosaic's CRS, lie within the edges of some source."""
        inside = np.zeros(len(x), bool)
        for source in self.sources:
            grid, open_points = source.grid, np.flatnonzero(~inside)
            column, row = map(snapped, grid.cells_of(x[open_points], y[open_points], self.grid.crs))
            inside[open_points] = (column >= 0) & (column < grid.width) & (row >= 0) & (row < grid.height)
        return inside

    def shift_of(self, grid: Grid) -> tuple[int, int] | None:
        """The row and column of a grid's corner, if its cells are exactly the sources' own."""
        offset = grid.offset_in(self._lattices[0].grid) if len(self._lattices) == 1 else None
        if offset is None or offset[0] % 1 or offset[1] % 1:
            return None
        placed = Window(int(offset[1]), int(offset[0]), grid.height, grid.width)
        return placed[:2] if placed.overlap(self._lattices[0].extent) == placed or not grid.geographic else None

    def read(self, window: Window) -> np.ndarray:
        """The sources' own cells, counted as `shift_of` counts them."""
        return self._lattices[0].read(window)

    def sample(self, grid: Grid, corners: np.ndarray, shape: tuple[int, int], method: Method) -> np.ndarray:
        """Windows of `grid` as (window, band, row, column). `corners` are top-left (column, row), in any fraction."""
        fill = self.reader.decoder.fill
        out = None
        for lattice in self._lattices:
            layer = np.empty((len(corners), len(self.band_names), *shape), self.reader.decoder.dtype)
            if out is None:
                out = layer
                _sample(lattice, grid, corners, method, fill, out)
                continue
            gaps = is_missing(out, fill)
            if not gaps.any():
                break
            _sample(lattice, grid, corners, method, fill, layer)
            np.copyto(out, layer, where=gaps)
        assert out is not None
        return out


@contextlib.contextmanager
def open_mosaic(
    sources: list[Source], decoder: Decoder | None = None, cache: PageCache | None = None
) -> Iterator[Mosaic]:
    with gdal_settings(), contextlib.closing(Handles()) as handles:
        yield Mosaic(sources, Reader(decoder or Measurements(), cache or PageCache(), handles))


def window_around(inner: Grid, grid: Grid) -> Window:
    """The smallest window of `grid` that holds another grid."""
    west, south, east, north = inner.bounds_in(grid.crs)
    turns = float(grid.wrapped(np.array((west + east) / 2))) - (west + east) / 2
    column, row = grid.to_cells(np.array([west, east] * 2) + turns, np.array([south, south, north, north]))
    column, row = np.clip(np.nan_to_num(np.round([column, row], 3)), -1e12, 1e12)
    top, left = int(np.floor(row.min())), int(np.floor(column.min()))
    return Window(top, left, int(np.ceil(row.max())) - top, int(np.ceil(column.max())) - left)


def _sample(lattice: Lattice, grid: Grid, corners: np.ndarray, method: Method, fill: float, out: np.ndarray) -> None:
    offset = grid.offset_in(lattice.grid) if method in ("strict", "nearest") else None
    if offset is None:
        from geoprep.raster.resampling.warping import warp  # numba is slow to load

        warp(lattice, grid, corners, method, fill, out)
        return
    places = snapped(corners + offset) if method == "strict" else np.floor(corners + offset + 0.5 + SNAP)
    if grid.geographic:
        turn = 360 / grid.res[0]
        places[:, 0] -= turn * np.rint((places[:, 0] + (out.shape[3] - lattice.grid.width) / 2) / turn)
    shift(lattice, places if method == "strict" else np.rint(places), fill, out)
