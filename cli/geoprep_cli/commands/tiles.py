from typing import Annotated

from typer import Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def tiles(
    rasters: options.Rasters,
    out: options.Out,
    mask: Annotated[list[str] | None, Option(metavar="RASTER|VECTOR", help="The classes, on any grid.")] = None,
    classes: options.Classes = None,
    label: Annotated[str | None, options.column("The polygons' class.")] = None,
    size: Annotated[int, Option(metavar="N", help="Tile width in cells.")] = 64,
    stride: Annotated[int | None, Option(metavar="N", help="Cells between tiles; by default the size.")] = None,
    min_valid: Annotated[float, Option(help="The share of cells that must have data and a class.")] = 0.5,
    like: options.Like = None,
    crs: options.Crs = None,
    res: options.Res = None,
    layer: options.Layers = None,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    z_unit: options.ZUnit = None,
    negate: options.Negate = None,
    raster_crs: options.RasterCrs = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    dry_run: options.DryRun = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Cut aligned pairs of tile and mask, into a store."""
    show("tiles", geoprep.tiles(**options.given(locals())), json)
