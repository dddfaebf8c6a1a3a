"""Each way of training must learn. Depth alone scores well on a reef, so these scenes have nothing but texture."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import geoprep
import geoprep_models
from geoprep_models.networks.teacher import Teacher
from tests.scenes import NORTH, WEST, write


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """Bands of smooth and of rough ground, at one mean depth."""
    folder, random = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    rough = np.broadcast_to(np.arange(240) // 30 % 2, (240, 240))
    write(folder / "r.tif", (random.normal(size=rough.shape) * (0.1 + 0.4 * rough) - 30).astype("float32"))
    write(folder / "mask.tif", (rough + 1).astype("uint8"))
    row, column = random.integers(5, 235, 500), random.integers(8, size=500) * 30 + random.integers(5, 25, 500)
    table = pd.DataFrame({"x": WEST + 2 * column, "y": NORTH - 2 * row, "label": rough[row, column]})
    patches = geoprep.patches(folder / "r.tif", table, label="label", size=8, out=folder / "p.zarr")
    return {
        "patches": patches,
        "tiles": geoprep.tiles(folder / "r.tif", folder / "mask.tif", size=20, out=folder / "t.zarr"),
    }


@pytest.mark.parametrize(("recipe", "kind"), [("supervised", "patches"), ("unet", "tiles")])
def test_labels_teach_texture(recipe, kind, stripes, no_reports):
    run = geoprep_models.train(recipe, stripes[kind], set={"steps": 50, "network.width": 6}, out="run")
    assert run.metrics["test"]["accuracy"] > 0.93 and run.metrics["test"]["macro_f1"] > 0.93


def test_more_labels_teach_every_reader_more(reef_store, full_scoring, no_reports):
    run = geoprep_models.train("simclr", reef_store, set={"steps": 0, "network.width": 4}, out="run")
    few, *_, every = run.metrics["label_curve"]
    assert few["share"] == 0.1 and every["forest"] == run.metrics["controls"]["forest"]["accuracy"]
    assert sum(every[name] - few[name] for name in ("probe", "untrained", "forest")) > 0


def test_simclr_learns_to_find_a_samples_other_view(stripes, no_reports):
    settings = {"steps": 60, "batch_size": 64, "network.width": 8, "augment.shift": 0}
    run = geoprep_models.train("simclr", stripes["patches"], set=settings, out="run")
    found = pd.read_csv(run.path / "logs/history.csv")["top5"]
    assert found.iloc[-5:].mean() > found.iloc[:5].mean() + 0.1


def test_masks_teach_a_camera_segmenter(tmp_path, no_reports):
    for number, edge in enumerate(np.random.default_rng(0).integers(6, 26, 30)):
        bright = np.broadcast_to((np.arange(32) < edge) ^ number % 2, (32, 32)).astype("uint8")
        for folder, picture in (("images", 60 + 120 * bright), ("masks", bright)):
            (tmp_path / "data" / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(tmp_path / "data" / folder / f"{number}.png")
    store = geoprep.images("data", classes="ai4mars", size=32, out="s.zarr")
    run = geoprep_models.train("segformer", store, set={"steps": 25, "network.photo_size": 32}, out="run")
    assert run.metrics["test"]["miou"] > 0.8


@pytest.mark.parametrize(("momentum", "steps", "late_pull"), [(0.999, 400, 20 / 400), (0.9, 400, 0.1)])
def test_the_teacher_is_a_running_mean_of_the_student(momentum, steps, late_pull):
    student = torch.nn.BatchNorm1d(1)
    teacher = Teacher(student, momentum)
    for step in range(1, steps + 1):
        student.weight.data.fill_(step), student.running_mean.fill_(-step)
        teacher.follow(student, step / steps)
    lag = (1 - late_pull) / late_pull  # of an exponential mean behind a ramp
    assert teacher.network.weight.item() == pytest.approx(steps - lag, abs=0.01)
    assert teacher.network.running_mean.item() == pytest.approx(lag - steps, abs=0.01)
