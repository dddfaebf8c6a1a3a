import geoprep
from geoprep_cli import options
from geoprep_cli.printing import show


def export(
    store: options.StorePath, out: options.Out, overwrite: options.Overwrite = False, json: options.Json = False
) -> None:
    """Write a store's points, footprints and dropped rows for a GIS."""
    show("export", geoprep.export(**options.given(locals())), json)
