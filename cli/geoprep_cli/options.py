"""Options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option

from geoprep.runtime.errors import GeoprepError

Rasters = Annotated[list[str], Argument(metavar="RASTER...", help="Files or folders, read as one mosaic.")]
StorePath = Annotated[str, Argument(metavar="STORE")]
RunPath = Annotated[str, Argument(metavar="RUN")]
Out = Annotated[str, Option("-o", "--out", help="Where to write.", show_default=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, Option(min=0, help="Fixes everything random.")]
Device = Annotated[str | None, Option(metavar="D", help="cpu, cuda, cuda:N or mps; by default the best at hand.")]
Workers = Annotated[int | None, Option(help="Threads; by default one a core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Compute on this Dask cluster.")]
Resume = Annotated[bool, Option("--resume", help="Go on from where a stopped job got to.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only print the count and the size.")]
Classes = Annotated[str | None, Option(metavar="MAP", help="A preset, or a CSV with source,target,name[,color].")]
RasterCrs = Annotated[str | None, Option(metavar="CRS", help="Replaces the rasters' CRS; 'local' removes it.")]
Kind = Annotated[
    list[str] | None,
    Option(metavar="BAND=KIND", help="What a band holds: height, elevation, depth, measure, category or colour."),
]
Nodata = Annotated[list[str] | None, Option(metavar="[BAND=]V", help="A value that means no data; or none.")]
ZUnit = Annotated[str | None, Option(metavar="UNIT", help="Of the heights: m, ft, us-ft, cm, ...")]
Negate = Annotated[list[str] | None, Option(metavar="RASTER", help="Flip the sign of this raster.")]
Layers = Annotated[list[str] | None, Option(metavar="NAME=RASTER", help="A further band, on any grid.")]
Like = Annotated[str | None, Option(metavar="REF", help="Use this raster's grid.")]
Crs = Annotated[str | None, Option(help="Use a grid in this CRS.")]
Res = Annotated[list[float] | None, Option(metavar="R", help="The cell size, or width and height, in the CRS's units.")]


def column(help_text: str) -> Any:
    return Option(metavar="COL", help=help_text)


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments for the function of the same name; those left out take its defaults."""
    passed = {name: value for name, value in arguments.items() if value is not None and name != "json"}
    if passed.get("layer") and isinstance(passed["layer"], list) and arguments.get("rasters"):
        passed["layer"] = _named_rasters(passed["layer"])
    return passed


def _named_rasters(assignments: list[str]) -> dict[str, list[str]]:
    layers: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, path = assignment.partition("=")
        if not equals:
            raise GeoprepError(f"--layer {assignment} lacks a name. Write it like --layer backscatter={assignment}.")
        layers.setdefault(name, []).append(path)
    return layers
