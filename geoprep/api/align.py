"""`geoprep align`: mosaic sources and put them on one grid."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from geoprep.labels.class_maps import load_class_map
from geoprep.labels.legend import Legend
from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.codes import Codes, Remapped, holds_classes, own_legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.mosaic import open_mosaic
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
from geoprep.runtime.progress import log
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers

if TYPE_CHECKING:
    from xarray import DataArray

RESAMPLING = ("bilinear", "nearest", "average", "mode", "majority", *GDAL_METHODS)


def align(
    rasters: RasterLike | Sequence[RasterLike],
    like: RasterLike | None = None,
    *,
    out: PathLike | None = None,
    crs: Any = None,
    res: float | Sequence[float] | None = None,
    classes: PathLike | None = None,
    resampling: str | None = None,
    clip: Any = None,
    negate: PathLike | Sequence[PathLike] = (),
    raster_crs: Any = None,
    workers: int | None = None,
    scheduler: Any = None,
    dry_run: bool = False,
    overwrite: bool = False,
) -> Path | DataArray | Size:
    """Resample a mosaic, once, onto a grid. Writes a COG to `out`, or returns a DataArray without it.

    Args:
        like: The raster whose grid to use. Otherwise give `crs`, `res` or both; with none, the sources keep theirs.
        classes: A class map, applied before any vote.
        resampling: By default bilinear (average when coarsening) for measurements, nearest (mode) for classes.
        clip: Polygons: the grid is cropped to them, and cells outside have no data.
    """
    if resampling is not None:
        require_choice("--resampling", resampling, RESAMPLING)
    sources = in_one_unit(negated(open_sources(rasters, raster_crs), as_list(negate)))
    with open_mosaic(sources) as plain:
        grid = target_grid(plain.grid, like, crs, res)
        require_overlap(plain, grid, display_name(like))
    outline = None
    if clip is not None:
        from geoprep.raster.polygons import Polygons, read_polygons

        polygons = read_polygons(clip)
        grid = grid.cut(Polygons(polygons, grid).extent)
        outline = Polygons(polygons, grid)
    decoder, legend = _decoder(sources, grid, classes, resampling)
    with open_mosaic(sources, decoder) as mosaic, Workers(workers, scheduler) as pool:
        if isinstance(decoder, Measurements):
            check_signs(sources, mosaic.reader)
        method = {"majority": "mode"}.get(resampling or "", resampling) or default_method(mosaic, grid)
        aligned = Aligned(mosaic, grid, cast(Method, method))

        def compute(window: Window) -> np.ndarray:
            cells = aligned.read(window, keep=False)
            if outline:
                cells[:, outline.read(window)[0] == 0] = decoder.fill
            return cells

        first = sources[0]
        product = Product(grid, mosaic.band_names, decoder.dtype, decoder.fill, legend, first.synthetic, first.unit)
        inputs = [*(source.name for source in sources), like, clip, classes]
        return deliver(product, compute, out, pool, inputs, overwrite, dry_run)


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
