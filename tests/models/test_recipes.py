"""Every recipe for patches and photos, through the command line."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import zarr

import geoprep
import geoprep_models
from geoprep_cli.app import main
from geoprep_models.recipes.catalogue import names
from tests.small import allow_sizes

TINY = ["steps=2", "batch_size=8", "network.width=4"]
ELSEWHERE = ("unet", "segformer", "mars")


@pytest.mark.parametrize(
    "words",
    [
        *(name for name in names() if not name.startswith((*ELSEWHERE, "dinov2"))),
        *(f"autoencoder objective.kind={kind}" for kind in ("masked", "variational")),
        "paired-dual data.input=photo",
        "paired-shared objective.lone_patches=true",
        "dinov2 steps=0 network.photo_size=28 network.photo_encoder={dinov2}",
        "paired-dual network.photo_size=28 network.photo_encoder={dinov2}",
    ],
)
def test_a_recipe_trains_and_its_saved_model_gives_its_score(
    words, photo_store, tiny_dinov2, capsys, no_reports, monkeypatch
):
    allow_sizes(monkeypatch)
    recipe, *settings = words.format(dinov2=tiny_dinov2).split()
    with pytest.raises(SystemExit) as ended:
        main(["train", recipe, str(photo_store.path), "--set", *TINY, *settings, "-o", "run", "--json"])
    assert not ended.value.code, ended.value.code
    metrics = json.loads(capsys.readouterr().out)["metrics"]
    batch = next(iter(geoprep_models.loader(photo_store, split="test", batch_size=999)))
    model = geoprep_models.load("run")
    right = (model.chosen(model(batch).softmax(1)) == batch["label"])[batch["label"] >= 0]
    assert metrics["test"]["accuracy"] == pytest.approx(right.float().mean().item())
    assert ("shuffled_pairs" in metrics["controls"]) == ("retrieval" in metrics) == recipe.startswith("paired")


def test_every_recipe_has_a_card():
    cards = " ".join(path.read_text("utf-8") for path in (Path(__file__).parents[2] / "models/cards").glob("*.md"))
    assert [name for name in names() if f"# `{name}`" not in cards] == []


def test_photos_of_test_samples_never_reach_a_paired_model_and_runs_compare(photo_store):
    changed = geoprep.open_store(shutil.copytree(photo_store.path, "copy.zarr"))
    photos = zarr.open_array(changed.path / "photo")
    photos[:] = np.where((changed["split"] == 2)[:, None, None, None], 255 - photos[:], photos[:])
    runs = [geoprep_models.train("paired-dual", s, out=f"{n}", set=TINY) for n, s in enumerate((photo_store, changed))]
    torch.testing.assert_close(
        runs[0].model().encoders.state_dict(), runs[1].model().encoders.state_dict(), rtol=0, atol=0
    )
    assert "Strongest control" in geoprep.report(runs, out="r.html").read_text("utf-8")
    probes = geoprep_models.evaluate(runs[0], fine_tune=True)["probes"]
    assert {name: list(ways) for name, ways in probes.items()} == {
        name: ["linear", "neighbours", "fine_tuned"] for name in ("patch", "photo", "both")
    }
