from typing import Annotated

from typer import Argument

import geoprep
import geoprep_models
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.staging import kind_of
from geoprep_cli import options
from geoprep_cli.printing import show


def export(
    store: Annotated[str, Argument(metavar="STORE|RUN")],
    out: options.Out,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Write samples for a GIS (.gpkg, .parquet), or a run's model as .onnx."""
    if kind_of(store) == "run":
        show("export", geoprep_models.export(store, out=out, overwrite=overwrite, device=device), json)
    elif device:
        raise GeoprepError(f"--device is for a run, and {store} is none.")
    else:
        show("export", geoprep.export(store, out=out, overwrite=overwrite), json)
