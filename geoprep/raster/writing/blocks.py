"""Where computed rasters go, block by block: to cloud-optimised GeoTIFFs or a DataArray."""

import contextlib
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.raster.grid import Window
from geoprep.raster.reading.declarations import declaring_tags
from geoprep.raster.writing.cogs import CogWriter
from geoprep.raster.writing.products import Product
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.journal import Journal
from geoprep.runtime.paths import as_path
from geoprep.runtime.progress import progress_bar
from geoprep.runtime.sizes import Size, check_room
from geoprep.runtime.staging import Output, scratch_folder, staged
from geoprep.runtime.workers import Workers

if TYPE_CHECKING:
    from xarray import DataArray

BLOCK = 1024


@dataclass(frozen=True)
class _WithOverviews:
    products: list[Product]
    compute: Callable[[Window], list[np.ndarray]]

    def __call__(self, window: Window) -> list[list[np.ndarray]]:
        return [product.overviews(cells) for product, cells in zip(self.products, self.compute(window), strict=True)]


def require_geotiff_name(out: PathLike) -> None:
    if Path(out).suffix.lower() not in (".tif", ".tiff"):
        raise GeoprepError(f"The output is a GeoTIFF; end {out} with .tif.")


def write_cogs(
    products: dict[Path, Product],
    compute: Callable[[Window], list[np.ndarray]],
    pool: Workers,
    side: int = BLOCK,
    journal: Journal | None = None,
) -> None:
    """`compute` gives a block of every product. The first path is a draft; later products may have coarser grids."""
    draft, first = next(iter(products.items()))
    done = int(journal.saved.get("blocks", 0)) if journal else 0
    blocks = list(first.grid.whole.in_swaths(side))
    check_room(draft, 0 if done else sum(product.raw_bytes for product in products.values()), compression=1.4)
    shrinks = [round(product.grid.res[0] / first.grid.res[0]) for product in products.values()]
    results = pool.in_order(_WithOverviews(list(products.values()), compute), blocks[done:])
    with contextlib.ExitStack() as opened, progress_bar("Computing", len(blocks)) as advance:
        writers = [
            opened.enter_context(contextlib.closing(CogWriter(path, product, scratch_folder(draft), fresh=not done)))
            for path, product in products.items()
        ]
        advance(done)
        for number, levels in enumerate(results, done):
            top, left, height, width = blocks[number]
            for writer, shrink, cells in zip(writers, shrinks, levels, strict=True):
                writer.write(Window(top // shrink, left // shrink, height, width), cells)
            advance(1)
            if journal and journal.due:
                for writer in writers:
                    writer.close()
                journal.save({"blocks": number + 1})
        for finished in wait([pool.submit(writer.finish, pool.count) for writer in writers]).done:
            finished.result()


def deliver(
    product: Product,
    compute: Callable[[Window], np.ndarray],
    output: Output | None,
    pool: Workers,
    dry_run: bool,
) -> Path | DataArray | Size:
    """Compute every block, into the output's file or else into a DataArray."""
    if dry_run:
        return Size(product.grid.height * product.grid.width, "cells", product.raw_bytes)
    if output is not None:
        require_geotiff_name(output.path)
        with staged(output, "file") as draft:
            write_cogs({draft: product}, lambda window: [compute(window)], pool)
        return as_path(output.path)
    blocks = list(product.grid.whole.in_swaths(BLOCK))
    cells = np.empty((len(product.bands), product.grid.height, product.grid.width), product.dtype)
    with progress_bar("Computing", len(blocks)) as advance:
        for window, block in zip(blocks, pool.in_order(compute, blocks), strict=True):
            window.of(cells)[:] = block
            advance(1)
    return _data_array(product, cells)


def _data_array(product: Product, cells: np.ndarray) -> DataArray:
    import rioxarray  # noqa: F401  (registers the .rio accessor)
    import xarray as xr

    grid, t = product.grid, product.grid.transform
    coordinates: dict[str, Any] = {"band": np.arange(1, len(cells) + 1)}
    if not t.b and not t.d:
        coordinates |= {"y": t.f + t.e * (np.arange(grid.height) + 0.5), "x": t.c + t.a * (np.arange(grid.width) + 0.5)}
    attributes: dict[str, Any] = {"long_name": tuple(product.bands)}
    attributes |= product.legend.cf_attributes() if len(product.legend) else {}
    tags = [declaring_tags(band) for band in product.declared]
    for key in {key for of_band in tags for key, value in of_band.items() if value}:
        attributes[key] = tags[0][key] if len(tags) == 1 else tuple(of_band[key] for of_band in tags)
    array = xr.DataArray(cells, coordinates, ("band", "y", "x"), attrs=attributes)
    if grid.crs:
        array.rio.write_crs(grid.crs, inplace=True)
    array.rio.write_transform(t, inplace=True).rio.write_nodata(product.nodata, inplace=True)
    return array.squeeze("band", drop=True) if len(cells) == 1 else array
