"""`geoprep align`: mosaic sources and put them on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from geoprep.labels.class_maps import load_class_map
from geoprep.labels.legend import Legend
from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.codes import Codes, Remapped, holds_classes, own_legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.mosaic import open_mosaic
from geoprep.raster.options import RASTERS_DOC, Rasters, ReadsRasters
from geoprep.raster.reading.decoding import Decoder, Measurements
from geoprep.raster.reading.source import RasterLike, Source, open_sources
from geoprep.raster.reading.units import check_signs, in_one_unit, negated
from geoprep.raster.resampling.methods import GDAL_METHODS, Method
from geoprep.raster.stack import require_overlap
from geoprep.raster.target import target_grid
from geoprep.raster.writing.blocks import deliver
from geoprep.raster.writing.products import Product
from geoprep.runtime.arguments import PathLike, as_list, display_name
from geoprep.runtime.errors import GeoprepError, require_choice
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
    sources = in_one_unit(negated(open_sources(options.rasters, options.raster_crs), as_list(options.negate)))
    with open_mosaic(sources) as plain:
        grid = target_grid(plain.grid, options.like, options.crs, options.res)
        require_overlap(plain, grid, display_name(options.like))
    outline = None
    if options.clip is not None:
        from geoprep.raster.polygons import Polygons, read_polygons

        polygons = read_polygons(options.clip)
        grid = grid.cut(Polygons(polygons, grid).extent)
        outline = Polygons(polygons, grid)
    decoder, legend = _decoder(sources, grid, options.classes, options.resampling)
    with open_mosaic(sources, decoder) as mosaic, Workers(options.workers, options.scheduler) as pool:
        if isinstance(decoder, Measurements):
            check_signs(sources, mosaic.reader)
        method = {"majority": "mode"}.get(options.resampling or "", options.resampling) or default_method(mosaic, grid)
        aligned = Aligned(mosaic, grid, cast(Method, method))

        def compute(window: Window) -> np.ndarray:
            cells = aligned.read(window, keep=False)
            if outline:
                cells[:, outline.read(window)[0] == 0] = decoder.fill
            return cells

        first = sources[0]
        product = Product(grid, mosaic.band_names, decoder.dtype, decoder.fill, legend, first.synthetic, first.unit)
        output = options.output and options.output.reading(source.name for source in sources)
        return deliver(product, compute, output, pool, options.dry_run)


def _decoder(
    sources: list[Source], grid: Grid, classes: PathLike | None, resampling: str | None
) -> tuple[Decoder, Legend]:
    first = sources[0]
    votes = resampling in ("mode", "majority")
    if (classes is not None or first.colors) and resampling not in (None, "nearest") and not votes:
        raise GeoprepError(f"{first.name} holds classes, and {resampling} would invent codes. Use mode or nearest.")
    if classes is not None:
        class_map = load_class_map(classes)
        return Remapped(class_map, sources, grid), class_map.legend
    plain_integers = all(source.dtype.kind != "f" and source.unscaled for source in sources)
    if votes or (resampling == "nearest" and plain_integers) or (resampling is None and holds_classes(first)):
        if resampling is None and not first.colors:
            log.info("%s is read as classes. If it holds measurements, pass --resampling bilinear.", first.name)
        codes = Codes(sources, grid)
        return codes, own_legend(first, sorted((first.colors.keys() | first.names.keys()) - {codes.fill}))
    return Measurements(), Legend()
