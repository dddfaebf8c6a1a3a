from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show

_LAYERS = "slope, aspect (northness, eastness), curvature, roughness, ruggedness, tpi or hillshade.  [default: all]"


def terrain(
    dem: Annotated[list[str], Argument(metavar="DEM...")],
    out: options.Out,
    layer: Annotated[list[str] | None, Option(metavar="NAME", help=_LAYERS)] = None,
    scale: Annotated[list[int] | None, Option(metavar="N", help="Window widths in cells.  [default: 3]")] = None,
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
    """Compute slope and other terrain attributes, as a COG."""
    show("terrain", geoprep.terrain(**options.given(locals())), json)
