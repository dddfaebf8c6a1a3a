from typing import Annotated

from typer import Argument, Option

import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def predict(
    run: options.RunPath,
    rasters: Annotated[list[str], Argument(metavar="RASTER...|DIR")],
    out: options.Out,
    layer: options.Layers = None,
    like: options.Like = None,
    stride: Annotated[int | None, Option(metavar="N", help="Cells between a patch model's predictions.")] = None,
    types: Annotated[int | None, Option(metavar="K", help="Map K kinds of terrain instead of classes.")] = None,
    area: Annotated[str | None, Option(metavar="VECTOR", help="Map only inside these polygons.")] = None,
    extrapolate: Annotated[bool, Option("--extrapolate", help="Also map ground that is unlike the labels.")] = False,
    min_area: Annotated[float | None, Option(metavar="HA", help="The smallest polygon; by default 9 cells.")] = None,
    polygons: Annotated[bool, Option("--polygons", help="Also write the classes as a GeoPackage.")] = False,
    report: Annotated[bool, Option(help="Also write a web page with the maps.")] = True,
    overlays: Annotated[bool, Option("--overlays", help="For images: also write them with their masks.")] = False,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    z_unit: options.ZUnit = None,
    negate: options.Negate = None,
    raster_crs: options.RasterCrs = None,
    seed: options.Seed = 0,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    dry_run: options.DryRun = False,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Map a raster, with layers that say where to trust it; or segment images."""
    show("predict", geoprep_models.predict(**options.given(locals())), json)
