"""`geoprep align`: mosaic sources and put them on one grid."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from geoprep.bands import height_index
from geoprep.labels.class_maps import load_class_map
from geoprep.labels.legend import Legend
from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.codes import Codes, Remapped, own_legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.mosaic import open_mosaic
from geoprep.raster.options import RASTERS_DOC, Rasters, ReadsRasters
from geoprep.raster.reading.decoding import Decoder, Measurements
from geoprep.raster.reading.source import RasterLike
from geoprep.raster.resampling.methods import GDAL_METHODS, Method
from geoprep.raster.settling.settle import Purpose, Settled
from geoprep.raster.settling.units import is_in_feet, require_known_unit
from geoprep.raster.stack import AlignedStack, open_stack, require_overlap
from geoprep.raster.target import target_grid
from geoprep.raster.writing.blocks import deliver
from geoprep.raster.writing.products import Product
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.errors import GeoprepError, listing, require_choice
from geoprep.runtime.options import Input, MayWrite, Scalable, command
from geoprep.runtime.progress import log
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers

if TYPE_CHECKING:
    from xarray import DataArray

RESAMPLING = ("bilinear", "nearest", "average", "mode", "majority", *GDAL_METHODS)


@dataclass(frozen=True, kw_only=True)
class AlignOptions(MayWrite, ReadsRasters, Scalable):
    rasters: Input[Rasters] = field(kw_only=False, doc=RASTERS_DOC)
    like: Input[RasterLike | None] = field(
        default=None, kw_only=False, doc="The raster whose grid to use. Otherwise give `crs`, `res` or both."
    )
    crs: Any = field(default=None, doc="The grid's CRS; by default the sources'.")
    res: float | Sequence[float] | None = field(default=None, doc="The cell size, or width and height, in CRS units.")
    classes: Input[PathLike | None] = field(default=None, doc="A class map, applied before any vote.")
    resampling: str | None = field(
        default=None, doc="By default bilinear (average when coarsening) for measurements, nearest (mode) for classes."
    )
    clip: Input[Any] = field(default=None, doc="Polygons: the grid is cropped to them, and cells outside have no data.")


@command(AlignOptions)
def align(options: AlignOptions) -> Path | DataArray | Size:
    """Resample a mosaic, once, onto a grid.

    Returns:
        The path of the COG at `out`, or a DataArray without it.

    Examples:
        >>> geoprep.align("bathy.tif", res=10).rio.resolution()
        (10.0, -10.0)
    """
    if options.resampling is not None:
        require_choice("--resampling", options.resampling, RESAMPLING)
    method = "mode" if options.resampling == "majority" else cast(Method | None, options.resampling)
    classes = (
        True if options.classes is not None or method == "mode" else None if method in (None, "nearest") else False
    )
    raster = options.settled(options.rasters, Purpose(dem=method == "nearest", classes=classes, needs_unit=False))
    with contextlib.ExitStack() as opened:
        stack = opened.enter_context(open_stack([raster]))
        grid = target_grid(stack.base.grid, options.like, options.crs, options.res)
        require_overlap(stack.base, grid, display_name(options.like))
        if (heights := height_index(raster.bands)) is not None and not is_in_feet(grid):
            require_known_unit(raster.sources, heights)  # the output would no longer show the doubt
        outline = None
        if options.clip is not None:
            from geoprep.raster.polygons import Polygons, read_polygons

            polygons = read_polygons(options.clip)
            grid = grid.cut(Polygons(polygons, grid).extent)
            outline = Polygons(polygons, grid)
        decoder, legend = _decoder(raster, grid, options.classes, method)
        mosaics = stack.mosaics
        if decoder.dtype.kind != "f":
            mosaics = [opened.enter_context(open_mosaic(raster.sources, decoder))]
        aligned = AlignedStack([Aligned(mosaic, grid, method or default_method(mosaic, grid)) for mosaic in mosaics])

        def compute(window: Window) -> np.ndarray:
            cells = aligned.read(window, keep=False)
            if outline:
                cells[:, outline.read(window)[0] == 0] = decoder.fill
            return cells

        for note in (f"{stack.base.name} is read as {listing(raster.bands, 4)}.", *stack.notes(grid)):
            log.info("%s", note)
        product = Product(grid, stack.band_names, decoder.dtype, decoder.fill, legend, stack.synthetic, raster.declared)
        output = options.output and options.output.reading(stack.source_names)
        pool = opened.enter_context(Workers(options.workers, options.scheduler))
        return deliver(product, compute, output, pool, options.dry_run)


def _decoder(raster: Settled, grid: Grid, classes: PathLike | None, method: Method | None) -> tuple[Decoder, Legend]:
    sources, categories = raster.sources, [band.kind == "category" for band in raster.bands]
    if any(categories) and method not in (None, "nearest", "mode"):
        raise GeoprepError(f"{sources[0].name} holds classes, and {method} would invent codes. Use mode or nearest.")
    if classes is not None:
        class_map = load_class_map(classes)
        return Remapped(class_map, sources, grid), class_map.legend
    plain_integers = all(source.dtype.kind != "f" and source.unscaled for source in sources)
    if all(categories) or method == "mode" or (method == "nearest" and plain_integers):
        codes = Codes(sources, grid)
        listed = {code for source in sources for code in (*source.colors, *source.names)}
        return codes, own_legend(sources, sorted(listed - {codes.fill}))
    return Measurements(), Legend()
