from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def sample(
    map: Annotated[str, Argument(help="Any raster of classes or values.")],
    out: options.Out,
    count: Annotated[int | None, Option(metavar="N", help="How many points.")] = None,
    precision: Annotated[float | None, Option(metavar="P", help="Or enough for overall accuracy to ± this.")] = None,
    seed: options.Seed = 0,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    z_unit: options.ZUnit = None,
    negate: options.Negate = None,
    raster_crs: options.RasterCrs = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Draw a stratified random sample at which to check a map."""
    show("sample", geoprep.sample(**options.given(locals())), json)
