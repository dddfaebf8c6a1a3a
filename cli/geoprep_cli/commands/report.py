from typing import Annotated

from typer import Argument

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def report(
    subjects: Annotated[list[str], Argument(metavar="STORE|RUN|MAP...")],
    out: options.Out,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write one HTML page about stores, runs and maps."""
    show("report", geoprep.report(**options.given(locals())), json)
