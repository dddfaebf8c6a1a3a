from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show

_LENSES = "linear, equalarea, orthographic, stereographic, ingenuity, or a file from calibrate."


def defisheye(
    images: Annotated[Path, Argument(metavar="IMAGE|DIR")],
    lens: Annotated[str, Option(metavar="NAME|FILE", help=_LENSES)],
    out: options.Out,
    fov: Annotated[float | None, Option(help="The lens's field of view.  [default: 180]")] = None,
    pfov: Annotated[float | None, Option(help="The result's field of view.  [default: 120]")] = None,
    format: Annotated[str | None, Option(metavar="fullframe|circular", help="How the lens fills the frame.")] = None,
    xcenter: Annotated[float | None, Option(help="The lens's centre in the centred square.")] = None,
    ycenter: float | None = None,
    radius: Annotated[float | None, Option(help="Of the lens's circle, in pixels.")] = None,
    pad: Annotated[int | None, Option(help="Pixels of border to add first.")] = None,
    angle: Annotated[float | None, Option(help="Degrees to turn clockwise.")] = None,
    workers: options.Workers = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Straighten fisheye images and their masks."""
    show("defisheye", geoprep.defisheye(**options.given(locals())), json)
