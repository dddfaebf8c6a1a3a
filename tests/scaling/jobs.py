"""Each long command as a function of its inputs' folder, and a way to compare what they write."""

import hashlib
from pathlib import Path

import geoprep
import geoprep_models


def patches(folder, **options):
    files = folder / "bathymetry.tif", folder / "dives.csv"
    return geoprep.patches(*files, label="habitat", photos=folder / "photos", random=2500, out="out.zarr", **options)


def tiles(folder, **options):
    return geoprep.tiles(
        folder / "dem", folder / "landcover.tif", classes="nmd5", crs=3006, res=4, size=50, out="out.zarr", **options
    )


def images(folder, **options):
    return geoprep.images(folder / "mars", classes="ai4mars", out="out.zarr", **options)


def align(folder, **options):
    return geoprep.align(folder / "landcover.tif", classes="nmd5", crs=3035, res=4, out="out.tif", **options)


def terrain(folder, **options):
    return geoprep.terrain(folder / "dem", out="out.tif", **options)


def predict(folder, **options):
    return geoprep_models.predict(folder / "run", folder / "bathymetry.tif", report=False, out="out.tif", **options)


def train(folder, **options):
    settings = {"steps": 25, "batch_size": 16, "network.width": 4}
    return geoprep_models.train("supervised", folder / "s.zarr", set=settings, out="out", **options)


def written(folder="."):
    """A digest of each visible file; of a run, only the model and its scores."""
    files = (
        path for path in sorted(Path(folder).glob("out*/**/*")) + sorted(Path(folder).glob("out*")) if path.is_file()
    )
    kept = (
        path
        for path in files
        if path.relative_to(folder).parts[0] != "out" or path.name in ("model.safetensors", "metrics.json")
    )
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in kept}
