from typing import Annotated

from typer import Argument, Option

import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def train(
    recipe: Annotated[str, Argument(metavar="RECIPE|FILE.yaml")],
    store: Annotated[list[str], Argument(metavar="STORE...")],
    out: options.Out,
    target: Annotated[str | None, Option(metavar="STORE", help="Unlabelled images to adapt to.")] = None,
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Change a setting, such as epochs=10.")] = None,
    init: Annotated[str | None, Option(metavar="RUN", help="Start from this run's weights.")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Fit the whole schedule into this time.")] = None,
    resume: options.Resume = False,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a recipe on a store, then evaluate it."""
    show("train", geoprep_models.train(**options.given(locals())), json)
