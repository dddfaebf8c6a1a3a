from typing import Annotated

from typer import Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def align(
    rasters: options.Rasters,
    out: options.Out,
    like: options.Like = None,
    crs: options.Crs = None,
    res: options.Res = None,
    classes: options.Classes = None,
    resampling: Annotated[
        str | None, Option(metavar="M", help="bilinear, nearest, average, mode, cubic...; by default what suits.")
    ] = None,
    clip: Annotated[str | None, Option(metavar="VECTOR", help="Keep only what these polygons cover.")] = None,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    z_unit: options.ZUnit = None,
    negate: options.Negate = None,
    raster_crs: options.RasterCrs = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    dry_run: options.DryRun = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Mosaic rasters and put them on one grid, as a COG."""
    show("align", geoprep.align(**options.given(locals())), json)
