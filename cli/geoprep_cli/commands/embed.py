import geoprep_models
from geoprep_cli import options
from geoprep_cli.printing import show


def embed(
    run: options.RunPath,
    store: options.StorePath,
    out: options.Out,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    json: options.Json = False,
) -> None:
    """Write each sample's features to .parquet, .npz or .npy."""
    geoprep_models.embed(**options.given(locals()))
    show("embed", out, json)
