from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def images(
    folder: Annotated[Path, Argument(metavar="DIR")],
    out: options.Out,
    size: Annotated[int, Option(metavar="N", help="The side of the stored square.")] = 224,
    classes: options.Classes = None,
    unlabelled: Annotated[bool, Option("--unlabelled", help="The subfolders are dives, not classes.")] = False,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Put photos without positions into a store; each subfolder is a class."""
    show("images", geoprep.images(**options.given(locals())), json)
