from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def assess(
    map: Annotated[str, Argument(help="Any raster of classes or values.")],
    points: Annotated[list[str], Option(metavar="TABLE", help="Places where the truth is known.")],
    label: Annotated[list[str] | None, options.column("The true class, or value.")] = None,
    value: Annotated[list[str] | None, options.column("True values, matched to bands by name.")] = None,
    cover: Annotated[list[str] | None, options.column("Cover, for a map of shares.")] = None,
    classes: options.Classes = None,
    design: Annotated[
        str | None, Option(metavar="stratified|random", help="How points that are not from sample were drawn.")
    ] = None,
    zones: Annotated[str | None, Option(metavar="VECTOR", help="Also assess each of these polygons.")] = None,
    zone_name: Annotated[str | None, options.column("The zones' names.")] = None,
    out: Annotated[str | None, Option("-o", "--out", help="Also write a web page.")] = None,
    x: Annotated[str | None, Option("--x", metavar="COL", help="Eastings or longitudes.")] = None,
    y: Annotated[str | None, Option("--y", metavar="COL", help="Northings or latitudes.")] = None,
    crs: Annotated[str | None, Option(help="The points' CRS, if not WGS 84 degrees or the map's.")] = None,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    z_unit: options.ZUnit = None,
    negate: options.Negate = None,
    raster_crs: options.RasterCrs = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Estimate a map's accuracy and true areas from points."""
    show("assess", geoprep.assess(**options.given(locals())), json)
