import shutil
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import entropy

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep_models.heads.calibration import calibrate
from geoprep_models.heads.trust import Trust
from geoprep_models.inference.sliding import Slider
from tests.scenes import in_feet

TINY = {"steps": 10, "batch_size": 32, "network.width": 8}


def read(path):
    with rasterio.open(path) as file:
        return file.read()


@pytest.fixture(scope="module")
def depth(reef_folder):
    return rioxarray.open_rasterio(reef_folder / "bathymetry.tif", masked=True).load()


@pytest.fixture(scope="module")
def habitat(reef_folder, depth):
    """Two bands and two scales."""
    table = pd.read_csv(reef_folder / "dives.csv").replace({"Sand": "=1+1"})
    options = {"label": "habitat", "size": 8, "scale": 3, "layer": {"echo": depth[:, ::2, ::2] ** 2}}
    store = geoprep.patches(depth, table, out=reef_folder / "scales.zarr", **options)
    geoprep.split(store)
    return geoprep_models.train("habitat", store, out=reef_folder / "habitat", set=TINY), options["layer"]


@pytest.fixture(scope="module")
def habitat_map(habitat, depth, tmp_path_factory):
    out = tmp_path_factory.mktemp("map") / "map.tif"
    return geoprep_models.predict(
        habitat[0], depth[:, :300, :270], layer=habitat[1], polygons=True, min_area=0, out=out
    )


def answers_at(run, raster, made, count=300, **options):
    """Random cells of a map, many of them on a rim; and the samples cut there."""
    with rasterio.open(made) as file:
        known, t = file.read_masks(1) > 0, file.transform
    rim = known & ~(np.roll(known, 2, 0) & np.roll(known, 1, 1))
    row, column = np.vstack([np.random.default_rng(0).choice(np.argwhere(cells), count) for cells in (known, rim)]).T
    points = pd.DataFrame({"x": t.c + t.a * (column + 0.5), "y": t.f + t.e * (row + 0.5)})
    store = geoprep.patches(raster, points, min_valid=0, context=True, out="at.zarr", **options)
    assert len(store) == 2 * count
    return (
        row[store["row"]],
        column[store["row"]],
        next(iter(geoprep_models.loader(store, split=None, shuffle=False, batch_size=2 * count))),
    )


def test_every_layer_at_a_cell_is_the_models_answer_for_the_patch_cut_there(habitat, habitat_map, depth):
    (run, layer), model = habitat, habitat[0].model()
    row, column, batch = answers_at(run, depth[:, :300, :270], habitat_map, size=8, scale=3, layer=layer)
    with torch.no_grad():
        features, shares, trust = model.embed(batch), model(batch).softmax(1).numpy(), model.trust
    layers = {
        name: read(habitat_map.layer(name))[:, row, column]
        for name in ("classes", "probabilities", "entropy", "set_size", "novelty", "applicability")
    }
    assert_allclose(layers["probabilities"].T, shares, atol=1e-4)
    assert_array_equal(layers["classes"][0], (shares * model.head.favour.numpy()).argmax(1))
    assert_allclose(layers["entropy"][0], entropy(shares, axis=1, base=6), atol=1e-4)
    assert_array_equal(layers["set_size"][0], np.maximum((shares >= float(trust.least_probability)).sum(1), 1))
    distances = cdist(features @ trust.weight.T + trust.bias, trust.reference).min(axis=1) / float(trust.farthest)
    assert_allclose(layers["novelty"][0], distances, atol=5e-3)
    assert_array_equal(layers["applicability"], layers["novelty"] <= 1)


def test_gaps_areas_and_polygons(habitat_map, depth):
    codes, areas = read(habitat_map)[0], pd.read_csv(habitat_map.layer("areas"))
    assert_array_equal(codes == 255, np.isnan(depth[0, :300, :270]) | (read(habitat_map.layer("left_out"))[0] < 255))
    hectares = np.bincount(codes.ravel())[:6] * 4 / 1e4
    assert_allclose(areas["hectares"], hectares, atol=1e-4)
    polygons = geopandas.read_file(habitat_map.layer("polygons"))
    assert_allclose(np.bincount(polygons["code"], polygons.area, 6) / 1e4, hectares)
    assert "'=1+1" in areas["class"].tolist() and "=1+1" in polygons["class"].tolist()
    assert habitat_map.layer("report").read_text(encoding="utf-8").count("<figure") >= 4


def test_polygons_have_a_least_area_and_no_cuts_at_block_edges(simclr_run, depth, monkeypatch):
    monkeypatch.setattr("geoprep.results.outlines._BLOCK", 128)
    made = geoprep_models.predict(simclr_run, depth[:, 60:300, 60:300], polygons=True, report=False, out="m.tif")
    polygons = geopandas.read_file(made.layer("polygons"))
    assert polygons.area.min() >= 9 * 4 and polygons.area.sum() == pytest.approx(
        4 * np.sum(read(made) < 255), rel=0.005
    )
    assert len(polygons.dissolve("code").explode()) == len(polygons) > 10


def test_a_map_does_not_depend_on_blocks_or_workers(habitat, habitat_map, depth, monkeypatch):
    monkeypatch.setattr(Slider, "block", 64)
    again = geoprep_models.predict(
        habitat[0], depth[:, :300, :270], layer=habitat[1], workers=1, report=False, out="m.tif"
    )
    for name in ("probabilities", "ground"):
        assert_allclose(read(again.layer(name)), read(habitat_map.layer(name)), atol=1e-4)


@pytest.mark.parametrize(("settings", "stride"), [({"network.encoder": "resnet10t"}, None), ({}, 3)])
def test_patch_by_patch_at_a_stride(reef_store, depth, settings, stride):
    run = geoprep_models.train("supervised", reef_store, out="run", set={"steps": 2, "batch_size": 32} | settings)
    made = geoprep_models.predict(run, depth[:, :99, :90], stride=stride, extrapolate=True, report=False, out="m.tif")
    row, column, batch = answers_at(run, depth[:, :99, :90], made, 30, size=16)
    assert made.source.grid.res == (2 * (stride or 4),) * 2
    assert_allclose(
        read(made.layer("probabilities"))[:, row, column].T,
        run.model()(batch).softmax(1).detach(),
        atol=1e-4,
    )


def test_other_cell_sizes_are_resampled_and_other_signs_refused(simclr_run, depth):
    part = depth[:, 100:200, 100:200]
    plain = read(geoprep_models.predict(simclr_run, part, report=False, out="a.tif"))
    fine = geoprep.align(part, res=0.5, resampling="nearest")
    assert np.mean(read(geoprep_models.predict(simclr_run, fine, report=False, out="b.tif")) == plain) > 0.8
    (-part).rio.to_raster("down.tif")
    with pytest.raises(GeoprepError, match=r"opposite in sign.*--negate"):
        geoprep_models.predict(simclr_run, "down.tif", out="c.tif")
    assert_array_equal(
        read(geoprep_models.predict(simclr_run, "down.tif", negate="down.tif", report=False, out="c.tif")), plain
    )
    with pytest.raises(GeoprepError, match="bands"):
        geoprep_models.predict(simclr_run, part, layer={"extra": part}, out="d.tif")


def test_a_raster_in_feet_gives_the_map_of_its_twin_in_metres(simclr_run, reef_folder, depth):
    depth[:, 100:200, 100:200].rio.to_raster("metres.tif")
    maps = [
        geoprep_models.predict(simclr_run, r, report=False, out=f"map-{r}")
        for r in ("metres.tif", in_feet("metres.tif"))
    ]
    for layer in ("probabilities", "ground"):
        assert_allclose(*(read(made.layer(layer)) for made in maps), atol=5e-3)
    store = geoprep.patches("feet.tif", reef_folder / "dives.csv", size=(8, 16), out="feet.zarr")
    with pytest.raises(GeoprepError, match="height m is not ft"):
        geoprep_models.embed(simclr_run, store)


def test_a_run_takes_only_the_layers_that_it_learnt_from(reef_folder, depth):
    echo, hardness, table = depth**2, np.sin(depth), reef_folder / "dives.csv"

    def store(name, raster=depth, **layer):
        return geoprep.patches(raster, table, label="habitat", size=8, layer=layer, out=name)

    run = geoprep_models.train("simclr", store("a.zarr", echo=echo, hardness=hardness), set=TINY, out="run")
    swapped = store("b.zarr", hardness=hardness, echo=echo)
    for use in (
        lambda: geoprep_models.evaluate(run, swapped),
        lambda: geoprep_models.train("simclr", swapped, init=run, set=TINY, out="next"),
        lambda: geoprep_models.predict(run, depth, layer={"echo": echo, "mud": hardness}, out="m.tif"),
    ):
        with pytest.raises(GeoprepError, match="the bands depth, echo, hardness"):
            use()
    deeper = store("c.zarr", depth - 500, echo=echo, hardness=hardness)
    later = geoprep_models.train("simclr", deeper, init=run, set=TINY, out="later")
    levels = geoprep_models.embed(later, deeper)[:, later.model().encoder().level]
    assert levels.std() > 0.5 and np.corrcoef(levels, np.nanmean(deeper["patch_8"][:, 0], axis=(1, 2)))[0, 1] > 0.99


def test_damaged_weights_are_refused(simclr_run, depth):
    weights = Path(shutil.copytree(simclr_run, "run")) / "model.safetensors"
    content = weights.read_bytes()
    weights.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(GeoprepError, match="damaged"):
        geoprep_models.predict("run", depth, out="m.tif")


def test_a_file_that_only_shares_a_companions_name_is_never_replaced(simclr_run, depth):
    Path("m_areas.csv").write_text("mine")
    with pytest.raises(GeoprepError, match=r"would replace .*m_areas\.csv"):
        geoprep_models.predict(simclr_run, depth, out="m.tif", overwrite=True)


def test_without_labels_there_are_terrain_types_and_photos_to_label_first():
    """The left is smooth and the right rough, and nine in ten photos show the left."""
    from tests.scenes import NORTH, WEST, write

    random = np.random.default_rng(0)
    write("r.tif", (random.normal(size=(160, 160)) * np.where(np.arange(160) < 80, 0.02, 1) - 30).astype("float32"))
    east = np.append(random.uniform(20, 130, 180), random.uniform(190, 300, 20))
    table = pd.DataFrame({"x": WEST + east, "y": NORTH - random.uniform(20, 300, 200)})
    run = geoprep_models.train(
        "habitat", geoprep.patches("r.tif", table, random=300, size=8, out="s.zarr"), out="run", set=TINY
    )
    types = read(geoprep_models.predict(run, "r.tif", types=2, out="m.tif"))[0]
    assert {round(types[:, :70].mean(), 1), round(types[:, 90:].mean(), 1)} == {1, 2}
    listed = pd.read_csv(geoprep_models.suggest(run, count=10, out="first.csv"))
    assert listed["id"].is_unique and listed["id"].max() < 200 and (listed["x"] > WEST + 160).sum() >= 4
    assert geoprep.plan("m.tif", budget=0.5, out="plan.gpkg")["transects"] > 1


def test_calibration_finds_the_temperature_and_covers_nine_in_ten():
    random, trust = np.random.default_rng(0), Trust()
    logits = 1.5 * random.normal(size=(8000, 5))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    calibrate(trust, 2.5 * logits[:4000], labels[:4000])
    sets = trust.in_set(torch.from_numpy(softmax(2.5 * logits[4000:] / float(trust.temperature), axis=1)))
    assert float(trust.temperature) == pytest.approx(2.5, rel=0.08)
    assert sets[np.arange(4000), labels[4000:]].float().mean() == pytest.approx(0.9, abs=0.02)


def test_onnx_gives_torchs_probabilities_for_real_patches(habitat):
    run, batch = habitat[0], next(iter(geoprep_models.loader(habitat[0].store(), split=None, batch_size=200)))
    session = pytest.importorskip("onnxruntime").InferenceSession(geoprep_models.export(run, out="m.onnx"))
    theirs = session.run(None, {name: batch[name].numpy() for name in ("patch_8", "patch_8x3", "context")})[0]
    assert_allclose(theirs, run.model()(batch).softmax(1).detach(), atol=1e-4)
    assert str(Path(geoprep_models.__file__).parent).encode() not in Path("m.onnx").read_bytes()
    points = geopandas.read_file(geoprep_models.export(run, out="p.gpkg"), layer="points").dropna(
        subset=["predicted", "class"]
    )
    assert (points["predicted"] == points["class"]).mean() == pytest.approx(run.metrics["test"]["accuracy"])
