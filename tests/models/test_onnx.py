"""Every recipe's export. Recipes that share a network and a task share one file."""

import json

import numpy as np
import pytest
import torch

import geoprep
import geoprep_models
from geoprep.synthetic.country import write_country
from geoprep.synthetic.mars import write_scenes
from geoprep_models.recipes.catalogue import load_recipe, names
from tests.small import SIZES, allow_sizes

onnxruntime = pytest.importorskip("onnxruntime")


def kind_of(recipe):
    return "tiles" if "unet" in recipe else "scenes" if recipe.startswith(("segformer", "mars")) else "patches"


def exported_network(name):
    """A model on patches exports no photo encoder, and a segmenter no tag head."""
    recipe = load_recipe(name)
    photos = recipe.data.input == "photo" or kind_of(name) == "scenes"
    encoder = recipe.network.photo_encoder.removesuffix("-base").removesuffix("-small")
    return kind_of(name), photos and encoder, recipe.network.model_dump_json(exclude={"photo_encoder", "photo_size"})


@pytest.fixture(scope="module")
def stores(tmp_path_factory, photo_store):
    folder = tmp_path_factory.mktemp("onnx")
    write_country(folder, 200)
    options = {"classes": "nmd5", "crs": 3006, "res": 30, "size": 16}
    tiles = geoprep.tiles(folder / "dem", folder / "landcover.tif", out=folder / "t.zarr", **options)
    scenes = geoprep.images(write_scenes(folder / "mars", 16, 32), classes="ai4mars", size=32, out=folder / "s.zarr")
    return {"tiles": tiles, "scenes": scenes, "patches": photo_store}


@pytest.mark.parametrize(
    "recipe", {exported_network(name): name for name in sorted(names(), key=len, reverse=True)}.values()
)
def test_onnx_gives_torchs_probabilities_and_the_class_codes(recipe, stores, tiny_dinov2, no_reports, monkeypatch):
    allow_sizes(monkeypatch)
    store, chosen = stores[kind_of(recipe)], load_recipe(recipe)
    settings = SIZES | {"steps": 0 if chosen.steps == 0 else 1, "batch_size": 4}
    if "dinov2" in chosen.network.photo_encoder:
        settings["network.photo_encoder"] = str(tiny_dinov2)
    run = geoprep_models.train(recipe, store, target=store if recipe == "mars-adapt" else None, set=settings, out="run")
    model, session = run.model(), onnxruntime.InferenceSession(geoprep_models.export(run, out="m.onnx"))
    arrays = {name: store[name][:7].astype(np.float32) for name in model.arrays}
    expected = model({name: torch.from_numpy(values) for name, values in arrays.items()}).softmax(1).detach()
    np.testing.assert_allclose(session.run(["probabilities"], arrays)[0], expected, atol=1e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["class_codes"]) == list(store.header.classes.values)
