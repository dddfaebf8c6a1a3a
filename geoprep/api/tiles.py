"""`geoprep tiles`: aligned pairs of image and mask, written to a store."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from geoprep.labels.class_maps import load_class_map
from geoprep.labels.legend import IGNORED_PIXEL, UNLABELLED, Legend
from geoprep.raster.grid import Window
from geoprep.raster.options import RASTERS_DOC, Rasters, ReadsLayers
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.reading.source import RasterLike
from geoprep.raster.stack import AlignedStack, require_overlap
from geoprep.raster.target import target_grid
from geoprep.runtime.arguments import PathLike, as_list, display_name
from geoprep.runtime.errors import GeoprepError, require_range
from geoprep.runtime.jit import kernel
from geoprep.runtime.options import Input, Resumable, Scalable, command
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers
from geoprep.samples.destination import Destination
from geoprep.samples.header import raster_header
from geoprep.samples.masks import Masks, open_masks
from geoprep.store.reader import Store
from geoprep.store.schema import TEXT, Dropped

MOST_TILE_CELLS = 4096
_CACHE_BYTES = 384 << 20  # two rows of aligned blocks across a swath, so that none is computed twice


@dataclass(frozen=True, kw_only=True)
class TileOptions(Resumable, ReadsLayers, Scalable):
    rasters: Input[Rasters] = field(kw_only=False, doc=RASTERS_DOC)
    mask: Input[Any] = field(
        default=None, kw_only=False, doc="Class rasters or polygons, on any grid. Without one, tiles are unlabelled."
    )
    size: int = field(default=64, doc="The tiles' width in cells.")
    stride: int | None = field(default=None, doc="Cells from one tile to the next; by default the size.")
    classes: Input[PathLike | None] = field(default=None, doc="A class map: a preset or a CSV.")
    label: str | None = field(default=None, doc="The polygons' column of classes.")
    min_valid: float = field(default=0.5, doc="The share of a tile that must have both data and a class.")
    like: Input[RasterLike | None] = field(default=None, doc="The raster whose grid to cut on; else the rasters' own.")
    crs: Any = field(default=None, doc="Cut on a grid in this CRS.")
    res: float | Sequence[float] | None = field(default=None, doc="Its cell size, or width and height, in its units.")


@command(TileOptions)
def tiles(options: TileOptions) -> Store | Size:
    """Cut square tiles from the top-left corner, with their masks and each tile's majority class.

    The last tiles are padded with no data.

    Returns:
        The store.

    Examples:
        >>> geoprep.tiles("bathy.tif", "truth.tif", size=32, out="tiles.zarr")["mask"].shape[1:]
        (32, 32)
    """
    size = options.size
    stride = size if options.stride is None else options.stride
    require_range("--size", size, 1, MOST_TILE_CELLS)
    require_range("--stride", stride, 1, 10**6)
    require_range("--min-valid", options.min_valid, 0, 1)
    class_map = None if options.classes is None else load_class_map(options.classes)
    destination = Destination(options)
    if not options.dry_run:
        destination.check()
    cache = PageCache(_CACHE_BYTES)
    with contextlib.ExitStack() as opened:
        stack = opened.enter_context(options.open_stack(options.rasters, cache))
        grid = target_grid(stack.base.grid, options.like, options.crs, options.res)
        require_overlap(stack.base, grid, display_name(options.like))
        sides = (grid.height, grid.width)
        rows, columns = (min(max(0, -((size - side) // stride)) + 1, -(-side // stride)) for side in sides)
        cell_bytes = 4 * len(stack.band_names) + bool(as_list(options.mask))
        planned = Size(rows * columns, "tiles at most", rows * columns * size**2 * cell_bytes, compression=0.05)
        if options.dry_run:
            return planned
        pool, masks = opened.enter_context(Workers(options.workers, options.scheduler)), None
        writer = opened.enter_context(destination.writer(planned, pool, stack.source_paths))
        if as_list(options.mask):
            masks = opened.enter_context(
                open_masks(as_list(options.mask), grid, stack.base.name, class_map, options.label, cache)
            )
        batches = list(Window(0, 0, rows, columns).in_swaths(max(1, min(1024 // max(size, stride), 64))))
        cutter = _Tiler(stack.on(grid), masks, size, stride, options.min_valid)
        top, left, labels, kept = writer.fill("Cutting tiles", cutter.cut, batches).T
        kept = kept.astype(bool)
        if not kept.any():
            raise GeoprepError(
                f"No tile of {size} x {size} on the grid of {grid.width} x {grid.height} cells has "
                f"{options.min_valid:.0%} valid cells. Use a smaller --size or a lower --min-valid, or check that the "
                "inputs overlap."
            )
        ids = np.array([f"r{row}_c{column}" for row, column in zip(top.tolist(), left.tolist(), strict=True)], TEXT)
        x, y = grid.to_world(left + size / 2, top + size / 2)
        header = raster_header("tiles", stack, grid, y[kept], options)
        per_tile = {"id": ids, "x": x, "y": y, "label": labels.astype(np.int16), "group": np.full(len(ids), "", TEXT)}
        writer.finish(
            replace(header, footprint=size, classes=masks.legend if masks else Legend()),
            {name: values[kept] for name, values in per_tile.items()},
            Dropped(ids[~kept], x[~kept], y[~kept], np.full((~kept).sum(), "too few valid cells", TEXT)),
        )
    return Store(options.out)


@dataclass(frozen=True)
class _Tiler:
    images: AlignedStack
    masks: Masks | None
    size: int
    stride: int
    min_valid: float

    def cut(self, batch: Window) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """For a window counted in tiles: each tile's (top, left, label, kept), and the arrays of those kept."""
        size, stride = self.size, self.stride
        window = Window(batch.top * stride, batch.left * stride, *((count - 1) * stride + size for count in batch[2:]))
        image = self.images.read(window)
        mask = self.masks.read(window) if self.masks else np.zeros(image.shape[1:], np.uint8)
        corners = np.indices(batch[2:]).reshape(2, -1).T * stride
        valid, labels = np.empty((2, len(corners)), np.int64)
        _tally(image[0], mask, corners, size, valid, labels)
        kept = (valid >= self.min_valid * size**2 - 1e-9) & (valid > 0)
        row, column = corners[kept].T
        arrays = {"image": np.moveaxis(sliding_window_view(image, (size, size), (1, 2)), 0, 2)[row, column]}
        if self.masks:
            arrays["mask"] = sliding_window_view(mask, (size, size))[row, column]
        else:
            labels[:] = UNLABELLED
        return np.column_stack([corners + np.array(window[:2]), labels, kept]), arrays


@kernel
def _tally(
    image: np.ndarray, mask: np.ndarray, corners: np.ndarray, size: int, valid: np.ndarray, labels: np.ndarray
) -> None:
    """Each tile's cells with both data and a class, and its commonest class (the lowest, in a tie)."""
    counts = np.empty((4, 256), np.int64)  # four tallies, so that a run of one class does not wait on one counter
    for n in range(len(corners)):
        top, left = corners[n, 0], corners[n, 1]
        counts[:], total = 0, 0
        for i in range(top, top + size):
            values, codes = image[i, left : left + size], mask[i, left : left + size]
            for j in range(size):
                total += (values[j] == values[j]) & (codes[j] != IGNORED_PIXEL)
            for j in range(size):
                counts[j & 3, codes[j]] += 1
        valid[n], labels[n] = total, counts[:, :IGNORED_PIXEL].sum(axis=0).argmax()
