from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def info(
    path: Annotated[str, Argument()],
    check: Annotated[bool, Option("--check", help="Verify a store or a run against its checksums.")] = False,
    kind: options.Kind = None,
    nodata: options.Nodata = None,
    json: options.Json = False,
) -> None:
    """Describe a raster, a table, a store or a run."""
    show("info", geoprep.info(**options.given(locals())), json)
