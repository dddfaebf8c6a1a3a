from typing import Annotated

from typer import Argument

import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def demo(
    out: options.Out,
    scene: Annotated[str, Argument(metavar="seafloor|land|mars")] = "seafloor",
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Run a whole workflow on a generated scene."""
    page = geoprep_models.demo(**options.given(locals()), echo=lambda line: print(line, flush=True), show=show)
    print(f"\nOpen {page} in a browser.")
