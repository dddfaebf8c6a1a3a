import numpy as np
import pytest
import rasterio
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import jaccard_score

import geoprep
import geoprep_models
from geoprep.raster.terrain import same_size
from geoprep.synthetic.country import write_country
from geoprep_models.data.augment import terrain_view
from geoprep_models.inference.blending import Blender
from geoprep_models.recipes.schema import Augment

TINY = {"steps": 60, "network.width": 8}


@pytest.fixture(scope="module")
def land(tmp_path_factory):
    folder = tmp_path_factory.mktemp("land")
    write_country(folder, 400)
    options = {"classes": "nmd5", "crs": 3006, "res": 30, "size": 20}
    store = geoprep.tiles(folder / "dem", folder / "landcover.tif", out=folder / "s.zarr", **options)
    return folder, store, geoprep_models.train("unet", store, out=folder / "run", set=TINY)


def test_the_score_is_that_of_the_loaded_model(land):
    _, store, run = land
    batch = next(iter(geoprep_models.loader(store, split="test", batch_size=999)))
    guesses = np.array(run.spec.legend.values)[run.model()(batch).argmax(1)]
    known = ((batch["mask"] != 255) & ~batch["image"][:, 0].isnan()).numpy()
    truth = batch["mask"].numpy()[known]
    expected = jaccard_score(truth, guesses[known], labels=np.unique(truth), average="macro")
    assert run.metrics["test"]["miou"] == pytest.approx(expected) and list(run.metrics["controls"]) == [
        "majority",
        "forest",
    ]
    assert expected > run.metrics["controls"]["majority"]["miou"] + 0.05


def test_raw_tiles_are_mapped_on_the_training_grid_without_seams(land, monkeypatch):
    folder, _, run = land
    heights = geoprep.align(folder / "dem", crs=3006, res=30)
    maps = [geoprep_models.predict(run, folder / "dem", out="a.tif")]
    monkeypatch.setattr(Blender, "block", 64)
    maps.append(geoprep_models.predict(run, heights, report=False, out="b.tif"))
    with (
        rasterio.open(maps[0].layer("probabilities")) as first,
        rasterio.open(maps[1].layer("probabilities")) as second,
    ):
        shares = first.read()
        assert first.transform == heights.rio.transform()
        assert_allclose(shares, second.read(), atol=1e-5)
    assert_array_equal(np.isnan(shares[0]), np.isnan(heights))
    jumps = np.nanmean(np.abs(np.diff(shares[..., :200], axis=2))[..., 10:], axis=(0, 1))
    assert np.nanmean(jumps[9::10]) < 1.15 * np.nanmean(jumps)  # where tiles meet


def test_simclr_on_tiles_starts_a_unet(land):
    store = land[1]
    start = geoprep_models.train("simclr", store, out="simclr", set=TINY | {"steps": 2, "batch_size": 8})
    run = geoprep_models.train("unet", store, out="unet", init=start, set=TINY | {"steps": 0})
    torch.testing.assert_close(run.model().encoder().state_dict(), start.model().encoder().state_dict())
    assert start.metrics["test"]["samples"] == (store["split"] == 2).sum()


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("unet-reference", {}),
        ("unet", {"network.encoder": "resnet10t", "network.scaling": "relief", "objective.focal": 1}),
    ],
)
def test_other_networks_take_tiles_of_any_size(land, recipe, settings):
    model = geoprep_models.train(recipe, land[1], out="run", set={"steps": 1, "batch_size": 2} | settings).model()
    assert model(torch.zeros(1, 1, 37, 50)).shape == (1, 5, 37, 50)


def test_aspect_bands_turn_with_the_tile():
    heights = np.random.default_rng(0).normal(size=(40, 9, 9)).astype("float32")

    def with_aspect(cells):
        return np.stack([cells, *(same_size(cells, name, 3, (1, 1)) for name in ("eastness", "northness"))], axis=1)

    batch, steps = {"image": torch.from_numpy(with_aspect(heights))}, {"image": torch.ones(1)}
    view = terrain_view(batch, steps, Augment(), aspects=[(1, 2)])["image"].numpy()
    assert_allclose(view, with_aspect(view[:, 0]), atol=1e-3)
