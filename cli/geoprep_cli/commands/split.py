from typing import Annotated

from typer import Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def split(
    store: options.StorePath,
    by: Annotated[str | None, Option(metavar="block|knndm|line|group|random", help="[default: block]")] = None,
    test: Annotated[float, Option(help="The share to test on.")] = 0.2,
    validation: Annotated[float, Option(help="The share to validate on.")] = 0.1,
    folds: Annotated[int | None, Option(metavar="K", help="Make K folds instead.")] = None,
    block_size: Annotated[float | None, Option(metavar="M", help="Metres; by default chosen from the data.")] = None,
    buffer: Annotated[float, Option(metavar="M", help="Metres between footprints, beyond not touching.")] = 0,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Split a store so that training and test footprints never touch."""
    show("split", geoprep.split(**options.given(locals())), json)
