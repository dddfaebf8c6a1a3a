from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def calibrate(
    folder: Annotated[Path, Argument(metavar="DIR")],
    board: Annotated[str, Option(metavar="9x6", help="The chessboard's inner corners.")],
    out: options.Out,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Fit a fisheye lens to photos of a chessboard."""
    show("calibrate", geoprep.calibrate(**options.given(locals())), json)
