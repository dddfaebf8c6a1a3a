from typing import Annotated

from typer import Option

import geoprep
from geoprep_cli import options
from geoprep_cli.options import column
from geoprep_cli.printing import show


def patches(
    rasters: options.Rasters,
    out: options.Out,
    points: Annotated[
        list[str] | None, Option(metavar="TABLE", help="Positions: CSV, Excel, Parquet or a GIS file.")
    ] = None,
    x: Annotated[str | None, Option("--x", metavar="COL", help="Eastings or longitudes.")] = None,
    y: Annotated[str | None, Option("--y", metavar="COL", help="Northings or latitudes.")] = None,
    crs: Annotated[str | None, Option(help="The points' CRS, if not WGS 84 degrees or the raster's.")] = None,
    id: Annotated[list[str] | None, column("Unique names; by default the image name or row number.")] = None,
    label: Annotated[list[str] | None, column("Classes; or repeat it, or use *, for cover columns.")] = None,
    value: Annotated[list[str] | None, column("Numbers to learn, such as grain size. Takes several.")] = None,
    cover: Annotated[list[str] | None, column("Percentages, counts or points' classes, learnt as shares.")] = None,
    group: Annotated[str | None, column("The dive or transect.")] = None,
    labels: Annotated[list[str] | None, Option(metavar="TABLE", help="Labels to join by image name.")] = None,
    photos: Annotated[list[str] | None, Option(metavar="DIR", help="Photos to match by name or time.")] = None,
    photo_size: Annotated[int, Option(metavar="N", help="The side of the stored photos.")] = 100,
    time_offset: Annotated[float, Option(metavar="S", help="Seconds to add to the photos' times.")] = 0,
    classes: options.Classes = None,
    random: Annotated[int, Option(metavar="N", help="Add unlabelled samples at random valid places.")] = 0,
    size: Annotated[list[int] | None, Option(metavar="N", help="Patch widths in cells.  [default: 16 32]")] = None,
    scale: Annotated[list[int] | None, Option(metavar="K", help="Also cut with cells K times as wide.")] = None,
    context: Annotated[
        bool | None, Option(help="Store the terrain out to 100 cells.  [default: if the points have labels]")
    ] = None,
    min_valid: Annotated[float, Option(help="The share of cells that must have data.")] = 0.5,
    layer: options.Layers = None,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    z_unit: options.ZUnit = None,
    negate: options.Negate = None,
    raster_crs: options.RasterCrs = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    append: Annotated[bool, Option("--append", help="Add to the store, keeping its split.")] = False,
    resume: options.Resume = False,
    dry_run: options.DryRun = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Cut patches at survey positions or random places, into a store."""
    show("patches", geoprep.patches(**options.given(locals())), json)
