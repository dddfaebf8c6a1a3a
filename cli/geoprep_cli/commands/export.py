from typing import Annotated

from typer import Argument

import geoprep
import geoprep_models
from geoprep.runtime.staging import kind_of
from geoprep_cli import options
from geoprep_cli.printing import show


def export(
    store: Annotated[str, Argument(metavar="STORE|RUN")],
    out: options.Out,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write samples for a GIS (.gpkg, .parquet), or a run's model as .onnx."""
    function = geoprep_models.export if kind_of(store) == "run" else geoprep.export
    show("export", function(store, out=out, overwrite=overwrite), json)
