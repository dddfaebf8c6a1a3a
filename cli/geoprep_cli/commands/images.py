from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show

_LAYOUTS = "folder, classes, ai4mars, pancam, label-studio or coco; by default it is found out."


def images(
    folder: Annotated[Path, Argument(metavar="DIR")],
    out: options.Out,
    layout: Annotated[str | None, Option(metavar="NAME", help=_LAYOUTS)] = None,
    size: Annotated[
        int | None, Option(metavar="N", help="The side of the stored square; 256 with masks, else 224.")
    ] = None,
    classes: options.Classes = None,
    lens: Annotated[str | None, Option(metavar="NAME|FILE", help="Straighten a fisheye first.")] = None,
    grey: Annotated[bool, Option("--grey", help="Store one band.")] = False,
    unlabelled: Annotated[bool, Option("--unlabelled", help="Read no labels; subfolders are groups.")] = False,
    labels: Annotated[Path | None, Option(metavar="FILE", help="The table of tags, or the JSON export.")] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="The masks, if no name says so.")] = None,
    depth: Annotated[Path | None, Option(metavar="DIR", help="The depth maps, if no name says so.")] = None,
    max_depth: Annotated[float | None, Option(metavar="M", help="Ignore pixels farther than this (30).")] = None,
    group: Annotated[str | None, Option(metavar="REGEX", help="What names each file's group, such as its sol.")] = None,
    agreement: Annotated[int | None, Option(metavar="N", help="AI4Mars: how many experts (3) must agree.")] = None,
    background: Annotated[str | None, Option(metavar="NAME", help="The class of pixels in no drawn region.")] = None,
    pixel_range: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", help="Black and white in frames of over 8 bits.")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    resume: options.Resume = False,
    dry_run: options.DryRun = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Put camera images into a store, with their classes, masks or tags."""
    show("images", geoprep.images(**options.given(locals())), json)
