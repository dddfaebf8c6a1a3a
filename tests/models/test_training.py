import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import rioxarray
import torch
import zarr
from sklearn.metrics import accuracy_score

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep_models.objectives.supervised import Supervised
from geoprep_models.training import loop

SHORT = {"steps": 12, "batch_size": 32}


def copied(store, name="copy.zarr"):
    return geoprep.open_store(shutil.copytree(store.path, name))


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_the_score_is_that_of_the_loaded_model_on_the_test_split(simclr_run, reef_store):
    batch = next(iter(geoprep_models.loader(reef_store, split="test", batch_size=10_000)))
    labelled = batch["label"] >= 0
    guesses = geoprep_models.load(simclr_run)(batch["patch_16"]).argmax(1)
    metrics = geoprep_models.evaluate(simclr_run)
    assert metrics["test"]["accuracy"] == pytest.approx(accuracy_score(batch["label"][labelled], guesses[labelled]))
    assert list(metrics["controls"]) == ["majority", "depth", "position", "kriging", "untrained", "forest", "forest_xy"]
    labels = reef_store["label"][np.isin(reef_store["split"], (0, 1))]
    commonest = np.bincount(labels[labels >= 0]).argmax()
    assert metrics["controls"]["majority"]["accuracy"] == pytest.approx(
        (batch["label"][labelled] == commonest).float().mean()
    )


@pytest.mark.parametrize("recipe", ["simclr", "supervised"])
def test_test_labels_never_reach_the_model(recipe, reef_store):
    scrambled = copied(reef_store)
    labels, array = scrambled["label"], zarr.open_array(scrambled.path / "label")
    array[:] = np.where((scrambled["split"] == 2) & (labels >= 0), (labels + 1) % 6, labels)
    runs = [
        geoprep_models.train(recipe, store, out=f"{n}", set=SHORT) for n, store in enumerate((reef_store, scrambled))
    ]
    assert_same_weights(runs[0].model(), runs[1].model())
    assert runs[0].metrics["test"]["confusion"] != runs[1].metrics["test"]["confusion"]


def test_folds_pool_out_of_fold_predictions(reef_store):
    store = copied(reef_store)
    geoprep.split(store, folds=3)
    run = geoprep_models.train("supervised", store, out="run", set=SHORT)
    patches, labels, fold = torch.from_numpy(store["patch_16"]), store["label"], store["fold"]
    right = sum((run.model(k)(patches).argmax(1).numpy() == labels)[fold == k].sum() for k in range(3))
    assert run.metrics["test"]["accuracy"] == pytest.approx(right / (labels >= 0).sum())
    assert not any(run.split["labelled"][k][fold == k].any() for k in range(3))


def test_a_run_keeps_the_split_that_it_was_trained_with(simclr_run, reef_store):
    store = copied(reef_store)
    geoprep.split(store, by="random", seed=5)
    assert geoprep_models.evaluate(simclr_run, store)["test"] == simclr_run.metrics["test"]


def test_another_store_is_matched_by_class_name_and_scored_only_away_from_training(simclr_run, reef_folder):
    names = simclr_run.spec.legend.names
    Path("map.csv").write_text(
        "source,target,name\n" + "".join(f"{n},{9 - i},{n.upper()}\n" for i, n in enumerate(names))
    )
    table = pd.read_csv(reef_folder / "dives.csv")
    options = {"label": "habitat", "size": 16}
    plain = geoprep.patches(reef_folder / "bathymetry.tif", table, out="a.zarr", **options)
    renumbered = geoprep.patches(reef_folder / "bathymetry.tif", table, classes="map.csv", out="b.zarr", **options)
    first, second = (geoprep_models.evaluate(simclr_run, store) for store in (plain, renumbered))
    assert first["test"] == second["test"] and first["controls"] == second["controls"]
    assert first["test"]["samples"] < 0.4 * len(plain) and "left out" in first["notes"][0]


def test_stores_with_another_cell_size_or_depth_sign_are_refused(simclr_run, reef_folder):
    depth = rioxarray.open_rasterio(reef_folder / "bathymetry.tif", masked=True)
    for raster, message in ((-depth, "opposite in sign"), (depth[:, ::2, ::2], "cells of 2 x 2 m")):
        store = geoprep.patches(raster, random=50, size=16, out="s.zarr", overwrite=True)
        with pytest.raises(GeoprepError, match=message):
            geoprep_models.embed(simclr_run, store)


def test_a_resumed_run_equals_one_never_stopped(reef_store, monkeypatch):
    settings = {"steps": 30, "batch_size": 32}
    whole = geoprep_models.train("supervised", reef_store, out="whole", set=settings)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    crash = mock.patch.object(Supervised, "after_step", side_effect=[None] * 17 + [RuntimeError("power cut")])
    with crash, pytest.raises(RuntimeError, match="power cut"):
        geoprep_models.train("supervised", reef_store, out="stopped", set=settings)
    assert not Path("stopped").exists()
    with pytest.raises(GeoprepError, match="seed changed"):
        geoprep_models.train("supervised", reef_store, out="stopped", set=settings, resume=True, seed=1)
    with mock.patch.object(Supervised, "after_step") as steps:
        resumed = geoprep_models.train("supervised", reef_store, out="stopped", set=settings, resume=True)
    assert steps.call_count == 13
    assert_same_weights(resumed.model(), whole.model())


def test_minutes_compress_the_whole_schedule(reef_store):
    run = geoprep_models.train("simclr", reef_store, out="run", set={"steps": 10**7}, minutes=0.03)
    history = pd.read_csv("run/logs/history.csv")
    assert run.facts.steps < 10**4 and history["learning_rate"].iloc[-1] == pytest.approx(0.003 / 50)


def test_a_store_without_labels_or_split_still_pretrains_and_embeds(reef_folder):
    store = geoprep.patches(reef_folder / "bathymetry.tif", random=200, size=16, out="s.zarr")
    run = geoprep_models.train("simclr", store, out="run", set=SHORT)
    features = geoprep_models.embed(run, store, out="e.parquet")
    np.testing.assert_allclose(features, run.model().embed(torch.from_numpy(store["patch_16"])).detach(), atol=1e-5)
    assert pd.read_parquet("e.parquet")["id"].tolist() == store["id"].tolist()
    for action in (lambda: geoprep_models.evaluate(run), lambda: geoprep_models.train("supervised", store, out="b")):
        with pytest.raises(GeoprepError, match="--label"):
            action()


def test_init_starts_from_another_runs_encoder(simclr_run, reef_store):
    run = geoprep_models.train("supervised", reef_store, out="run", init=simclr_run, set={"steps": 0})
    assert_same_weights(run.model().encoder(), simclr_run.model().encoder())


def test_training_needs_no_gdal_and_no_library_prints(reef_store):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['rasterio', 'pyogrio', 'geopandas', 'pyproj', 'cv2']));"
        "from geoprep_cli.app import program; program()"
    )
    words = ["train", "simclr", reef_store.path, "--set", "steps=2", "-o", "run"]
    ended = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True)
    assert "Warning" not in ended.stderr and "leaked" not in ended.stderr
    assert Path("run/report.html").exists()


def test_a_tested_class_that_training_never_met_is_named(reef_store, no_reports):
    store = geoprep.open_store(shutil.copytree(reef_store.path, "s.zarr"))
    labels, tested = store["label"], store["split"] == 2
    lost = labels[tested].max()
    zarr.open_array(store.path / "label")[:] = np.where((labels == lost) & ~tested, -1, labels)
    metrics = geoprep_models.train("simclr", store, out="run", set={"steps": 2}).metrics
    name = store.header.classes.names[lost]
    assert name in " ".join(metrics["notes"]) and metrics["test"]["per_class"][name]["f1"] == 0
