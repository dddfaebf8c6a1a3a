"""The sampling core: any number of sources, sampled once onto windows of any grid."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Literal

import numpy as np
from rasterio.warp import Resampling, reproject

from geoprep.errors import GeoprepError
from geoprep.raster import kernels
from geoprep.raster.decoding import Decoder, Measurements
from geoprep.raster.grid import Grid, Window, snapped
from geoprep.raster.lattice import Lattice, Reader, lattices, page_shape
from geoprep.raster.mesh import Mesh, meshes
from geoprep.raster.pages import PageCache, is_missing
from geoprep.raster.source import Handles, Source, gdal_settings

# "strict" is bilinear that gives no value if any cell with a weight is missing.
Method = Literal[
    "strict", "bilinear", "nearest", "average", "mode", "cubic", "cubic_spline", "lanczos", "min", "max", "med"
]
GDAL_METHODS = ("cubic", "cubic_spline", "lanczos", "min", "max", "med")
_MOST_SOURCE_CELLS = 1 << 23  # read at once, unless a single window needs more


class Mosaic:
    """Sources with the same bands. Its grid extends the first source's, north up, over all of them."""

    def __init__(self, sources: list[Source], reader: Reader) -> None:
        first = sources[0]
        for source in sources[1:]:
            if len(source.band_names) != len(first.band_names):
                raise GeoprepError(
                    f"{first.name} has {len(first.band_names)} band(s) and {source.name} has "
                    f"{len(source.band_names)}. The pieces of a mosaic must have the same bands."
                )
            if (source.grid.crs is None) != (first.grid.crs is None):
                lacking = first if first.grid.crs is None else source
                raise GeoprepError(f"{lacking.name} has no CRS, unlike other pieces. Give one with --raster-crs.")
        self.sources = sources
        self.reader = reader
        self.band_names = first.band_names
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

    def glimpse(self, pages: int = 12) -> np.ndarray:
        """Values of the first band from a few random pages that have data."""
        every = [(source, page) for source in self.sources for page in source.grid.whole.blocks(*page_shape(source))]
        shuffled = (self.reader.page(*every[i])[0, ::3, ::3] for i in np.random.default_rng(0).permutation(len(every)))
        known = (values[np.isfinite(values)] for values in shuffled)
        found = list(itertools.islice((values for values in known if len(values)), pages))
        if not found:
            raise GeoprepError(f"{self.name} has no data.")
        return np.concatenate(found)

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
    height, width = out.shape[2:]
    offset = grid.offset_in(lattice.grid) if method == "strict" else None
    if offset is not None:
        places = snapped(corners + offset)
        if grid.geographic:
            turn = 360 / grid.res[0]
            places[:, 0] -= turn * np.rint((places[:, 0] + (width - lattice.grid.width) / 2) / turn)
        low = np.floor(places)
        high = np.ceil(places) + np.array([width, height])
        near = _near(lattice, low, high)
        out[~near] = fill
        for chosen, window in _reads(np.flatnonzero(near), low, high):
            kernels.shifted_bilinear(lattice.read(window), places[chosen] - (window.left, window.top), chosen, out)
        return
    out[:] = fill
    for mesh in meshes(grid, corners, (height, width), lattice.grid):
        low, high = _source_boxes(mesh, (height, width), method)
        rim = lattice.extent.grown(2)
        low, high = np.maximum(low, (rim.left, rim.top)), np.minimum(high, (rim.right, rim.bottom))
        for chosen, window in _reads(np.flatnonzero(_near(lattice, low, high)), low, high):
            nodes = mesh.nodes[chosen] - np.array([window.left, window.top])[:, None, None]
            arguments = (lattice.read(window), nodes, mesh.step, mesh.windows[chosen], out)
            if method == "nearest":
                kernels.nearest(*arguments)
            elif method == "average":
                kernels.average(*arguments)
            elif method == "mode":
                kernels.majority(*arguments, out.dtype.type(fill))
            elif method in GDAL_METHODS:
                for n in mesh.windows[chosen]:
                    target = grid.cut(Window(corners[n, 1], corners[n, 0], height, width))
                    _warp_with_gdal(arguments[0], lattice.grid.cut(window), out[n], target, method)
            else:
                kernels.bilinear(*arguments, method == "strict")


def _warp_with_gdal(source: np.ndarray, grid: Grid, out: np.ndarray, target: Grid, method: str) -> None:
    places: dict[str, object] = {"src_transform": grid.transform, "dst_transform": target.transform}
    places |= {"src_crs": grid.crs or "EPSG:3857", "dst_crs": target.crs or "EPSG:3857"}  # any CRS serves for none
    reproject(source, out, src_nodata=np.nan, dst_nodata=np.nan, resampling=Resampling[method], **places)


def _source_boxes(mesh: Mesh, shape: tuple[int, int], method: Method) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest source (column, row) that each window needs."""
    nodes = np.where(np.isfinite(mesh.nodes), mesh.nodes, np.nan)
    margin: float | np.ndarray = 2.0
    if method in ("average", "mode", *GDAL_METHODS):
        spacing = sum(np.fmax.reduce(np.abs(np.diff(nodes, axis=axis)), axis=(2, 3)) for axis in (2, 3))
        margin = 2 + np.nan_to_num(spacing) / (2 * mesh.step)
        margin = margin * (6 if method in GDAL_METHODS else 1)
    if mesh.step > 1:  # the last nodes may lie far past the window
        for axis, side in zip((2, 3), shape, strict=True):
            edge = np.moveaxis(nodes, axis, 0)
            edge[-1] = edge[-2] + (edge[-1] - edge[-2]) * ((side - 1) % mesh.step / mesh.step)
    low, high = np.fmin.reduce(nodes, axis=(2, 3)), np.fmax.reduce(nodes, axis=(2, 3))
    return np.floor(low - margin), np.ceil(high + margin)


def _near(lattice: Lattice, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    extent = lattice.extent
    return np.asarray(((high > (extent.left, extent.top)) & (low < (extent.right, extent.bottom))).all(axis=1))


def _reads(chosen: np.ndarray, low: np.ndarray, high: np.ndarray) -> Iterator[tuple[np.ndarray, Window]]:
    """Source windows that each serve many output windows, without reading far more than those need."""
    if len(chosen) == 0:
        return
    (left, top), (right, bottom) = low[chosen].min(axis=0), high[chosen].max(axis=0)
    window = Window(int(top), int(left), int(bottom - top), int(right - left))
    needed = ((high[chosen] - low[chosen] + 128).prod(axis=1)).sum()
    if len(chosen) == 1 or window.height * window.width <= min(_MOST_SOURCE_CELLS, needed):
        yield chosen, window
        return
    ordered = chosen[np.argsort(low[chosen, int(window.height > window.width)], kind="stable")]
    for half in np.array_split(ordered, 2):
        yield from _reads(half, low, high)
