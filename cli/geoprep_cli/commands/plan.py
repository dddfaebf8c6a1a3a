from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def plan(
    map: Annotated[str, Argument(help="A map from predict, or bathymetry.")],
    budget: Annotated[float, Option(metavar="KM", help="The length of track, transit included.")],
    out: options.Out,
    length: Annotated[float | None, Option(metavar="M", help="The longest transect; by default budget / 4.")] = None,
    min_depth: Annotated[float, Option(metavar="M", help="Keep deeper than this.")] = 5,
    standoff: Annotated[float, Option(metavar="M", help="Keep this far from land, shoals and gaps.")] = 20,
    max_slope: Annotated[float | None, Option(metavar="DEG", help="Keep off steeper ground.")] = None,
    speed: Annotated[float, Option(metavar="M/S", help="For the times.")] = 1,
    home: Annotated[bool, Option(help="End the dive at --start.")] = True,
    max_depth: Annotated[float | None, Option(metavar="M", help="Survey no deeper than this.")] = None,
    area: Annotated[str | None, Option(metavar="VECTOR", help="Keep inside these polygons.")] = None,
    start: Annotated[str | None, Option(metavar="LON,LAT", help="Where the dive starts; or x,y on the map.")] = None,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    z_unit: options.ZUnit = None,
    negate: options.Negate = None,
    raster_crs: options.RasterCrs = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Plan the transects that would teach most."""
    show("plan", geoprep.plan(**options.given(locals())), json)
