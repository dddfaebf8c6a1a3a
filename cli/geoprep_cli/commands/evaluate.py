from pathlib import Path
from typing import Annotated

from typer import Argument

import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def evaluate(
    run: options.RunPath, store: Annotated[Path | None, Argument()] = None, json: options.Json = False
) -> None:
    """Show a run's test scores beside its controls."""
    show("evaluate", geoprep_models.evaluate(**options.given(locals())), json)
