from typing import Annotated

from typer import Argument, Option

import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def evaluate(
    run: options.RunPath,
    store: Annotated[str | None, Argument()] = None,
    fine_tune: Annotated[bool, Option("--fine-tune", help="Also fine-tune each encoder; slow.")] = False,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Show a run's test scores beside its controls."""
    show("evaluate", geoprep_models.evaluate(**options.given(locals())), json)
