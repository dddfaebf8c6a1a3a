"""These need a CUDA device. Only the maps need GDAL."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch

import geoprep
import geoprep_models
from benchmarks.scenes import labelled_store, patch_store
from geoprep.synthetic.mars import write_scenes
from geoprep_models.objectives.simclr import SimCLR
from geoprep_models.recipes.catalogue import names

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    scenes = geoprep.images(write_scenes(folder / "scenes", 60, 64), classes="ai4mars", size=64, out=folder / "s.zarr")
    return {"scenes": scenes, **{kind: labelled_store(folder, kind) for kind in ("patches", "tiles")}}


@pytest.mark.parametrize("recipe", ["simclr", "simclr-resnet18"])
def test_training_uses_mixed_precision_on_batches_made_on_the_device(recipe, tmp_path):
    seen, forward = set(), SimCLR.forward

    def watched(self, batch):
        seen.add((batch["patch_32"].device.type, torch.is_autocast_enabled("cuda")))
        return forward(self, batch)

    store = patch_store(tmp_path, 2000)
    with mock.patch.object(SimCLR, "forward", watched):
        run = geoprep_models.train(recipe, store, out="run", set={"steps": 20})
    assert seen == {("cuda", True)}
    on_cpu = run.model().embed(torch.from_numpy(geoprep.open_store(store)["patch_32"][:64]))
    torch.testing.assert_close(torch.from_numpy(geoprep_models.embed(run, store)[:64]), on_cpu, atol=0.05, rtol=0.05)


@pytest.mark.parametrize("recipe", [name for name in names() if name != "dinov2"])
def test_every_recipe_trains_on_the_device(recipe, stores, tiny_dinov2, no_reports):
    kind = "tiles" if "unet" in recipe else "scenes" if recipe.startswith(("segformer", "mars")) else "patches"
    settings = {"steps": 6, "batch_size": 16, "learning_rate": 1e-4}
    if recipe.startswith("mars"):
        settings |= {"network.photo_encoder": str(tiny_dinov2), "network.photo_size": 56}
    target = stores[kind] if recipe.endswith(("uda", "adapt")) else None
    run = geoprep_models.train(recipe, stores[kind], target=target, out="run", set=settings)
    assert np.isfinite(pd.read_csv("run/logs/history.csv")["loss"]).all() and run.facts.device == "cuda"


@pytest.mark.parametrize("target", [{"label": "habitat"}, {"value": "sand"}])
@pytest.mark.parametrize("settings", [None, {"network.encoder": "none"}])
def test_a_map_from_the_device_equals_the_cpus(target, settings, reef_folder, no_reports):
    rasterio, raster = pytest.importorskip("rasterio"), reef_folder / "bathymetry.tif"
    table = pd.read_csv(reef_folder / "dives.csv").assign(sand=lambda rows: 0.1 + 0.8 * (rows["habitat"] == "Sand"))
    store = geoprep.patches(raster, table, size=16, out="s.zarr", **target)
    run, layers = geoprep_models.train("habitat", store, out="run", set=settings or {"steps": 20}), []
    for device in ("cuda", "cpu"):
        made = geoprep_models.predict(run, raster, device=device, report=False, out=f"{device}.tif")
        with rasterio.open(made.layer("values" if "value" in target else "probabilities")) as file:
            layers.append(file.read())
    assert run.facts.device == "cuda" and np.nanmax(np.abs(layers[0] - layers[1])) < 0.02
