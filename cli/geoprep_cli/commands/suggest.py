from typing import Annotated

from typer import Argument, Option

import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def suggest(
    run: options.RunPath,
    out: options.Out,
    store: Annotated[str | None, Argument()] = None,
    count: Annotated[int, Option(metavar="N", help="How many to list.")] = 100,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """List the photos to label first, as a CSV."""
    show("suggest", geoprep_models.suggest(**options.given(locals())), json)
