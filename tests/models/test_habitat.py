"""`habitat` on a small coast whose classes and values follow known rules."""

import contextlib
import json
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import torch
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from scipy.ndimage import gaussian_filter
from scipy.special import expit
from sklearn.metrics import r2_score

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep_cli.app import main
from tests import scoring
from tests.scenes import NORTH, UTM, WEST, centres, nearest, write

CELLS, SHAPE = Affine(50, 0, WEST, 0, -50, NORTH), (150, 200)


def field(seed, scale):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), scale)
    return values / values.std()


HEIGHTS = (np.linspace(25, -150, 200) + 4 * field(0, 4)).astype("float32")
ECHO = field(1, 3).astype("float32")
GROUND = np.where(field(2, 5) > 0.3, 7, 2).astype("uint8")
KELP = expit((HEIGHTS + 35) / 8 + 1.5 * ECHO + 2 * (GROUND == 7) - 1)  # the chance of it


def read(path):
    with rasterio.open(path) as file:
        return file.read()


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Cuts stores. Its labels lie from 10 to 70 m deep."""
    folder, random = tmp_path_factory.mktemp("coast"), np.random.default_rng(0)
    raster = write(folder / "r.tif", HEIGHTS, CELLS)
    layer = {"echo": write(folder / "e.tif", ECHO, CELLS), "ground": write(folder / "g.tif", GROUND, CELLS)}
    cells = tuple(random.permutation(np.argwhere((HEIGHTS < -10) & (HEIGHTS > -70)))[:500].T)
    x, y = (axis[cells] for axis in centres(CELLS, SHAPE))
    kelp = random.binomial(20, KELP[cells])
    table = pd.DataFrame({"x": x, "y": y, "kelp": kelp, "sand": 20 - kelp, "noise": random.normal(size=500)})
    table["habitat"] = np.where(
        random.random(500) < 0.03, "Other", np.where(random.random(500) < KELP[cells], "Kelp", "Sand")
    )
    table["mud"] = (-HEIGHTS[cells] + 8 * ECHO[cells] + random.normal(0, 5, 500)).astype(float)
    table.loc[::7, "mud"] = np.nan

    def trained(name, **targets):
        with contextlib.chdir(folder):
            store = geoprep.patches(raster, table, size=4, layer=layer, out=folder / f"{name}.zarr", **targets)
            return geoprep_models.train("habitat", store, out=folder / name)

    trained.raster, trained.layer = raster, layer
    return trained


@pytest.fixture(scope="module")
def classes(survey):
    with pytest.MonkeyPatch.context() as patch:
        scoring.use(scoring.FULL, patch.setattr)
        return survey("classes", label="habitat")


@pytest.fixture(scope="module")
def cover(survey):
    return survey("cover", cover=["kelp", "sand"])


def mapped(run, survey, **options):
    options = {"layer": survey.layer, "report": False, "out": "m.tif", "overwrite": True} | options
    return geoprep_models.predict(run, survey.raster, **options)


def test_probabilities_are_near_the_true_ones_and_nothing_is_pretrained(classes, survey):
    made = mapped(classes, survey)
    shares, labelled = read(made.layer("probabilities")), (HEIGHTS < -10) & (HEIGHTS > -70)
    assert np.abs(shares[0] - 0.97 * KELP)[labelled].mean() < 0.08 and classes.facts.steps == 0
    areas = made.areas().set_index("class")
    assert_allclose(areas["expected_hectares"], np.nansum(shares, axis=(1, 2)) / 4, rtol=1e-4)
    true = 0.97 * KELP[~np.isnan(shares[0])].sum() / 4
    assert areas.loc["Kelp", "expected_low"] < true < areas.loc["Kelp", "expected_high"]
    assert areas.loc["Other", "share"] < 0.05
    drivers = classes.metrics["drivers"]
    assert set(list(drivers["predictors"])[:3]) == {"height", "echo", "ground"}
    assert np.ptp(np.array(drivers["responses"]["height"]["estimates"])[:, 0]) > 0.5


def test_scores_follow_from_the_exported_answers(classes):
    table, test = pd.read_parquet(geoprep_models.export(classes, out="t.parquet")), classes.metrics["test"]
    shares, truth = table[["p_Kelp", "p_Other", "p_Sand"]].to_numpy(), pd.get_dummies(table["class"]).to_numpy(float)
    assert test["brier"] == pytest.approx(np.square(shares - truth).sum(axis=1).mean(), abs=1e-5)
    baseline = sum(
        np.square(truth[roles == 2] - truth[roles == 0].mean(axis=0)).sum() for roles in classes.split["roles"]
    )
    assert test["skill"] == pytest.approx(1 - np.square(shares - truth).sum() / baseline, abs=1e-5)
    assert test["accuracy"] == pytest.approx(np.mean(table["predicted"] == table["class"]))
    assert all(classes.metrics["controls"][name]["skill"] > 0.25 for name in ("forest", "forest_xy", "kriging"))


def test_values_keep_to_their_range_and_their_intervals_hold(survey):
    run = survey("values", value=["mud", "kelp"])
    table = pd.read_parquet(geoprep_models.export(run, out="t.parquet")).dropna(subset="mud")
    own = run.metrics["test"]["per_value"]["mud"]
    assert own["r2"] == pytest.approx(r2_score(table["mud"], table["mud_predicted"]), abs=1e-4) and own["r2"] > 0.85
    assert own["coverage"] == pytest.approx(table["mud"].between(table["mud_low"], table["mud_high"]).mean())
    assert 0.85 < own["coverage"] < 0.96 and own["rmse"] < 6.5
    made = mapped(run, survey, extrapolate=True)
    low, values, high = (read(made.layer(name)) for name in ("low", "values", "high"))
    assert (low <= values).all() and (values <= high).all() and low[1].min() == 0 and high[1].max() == 20


def test_the_map_the_model_and_onnx_agree_on_shares_that_sum_to_one(cover, survey):
    made, store = mapped(cover, survey, report=True), cover.store()
    shares, batch = read(made), next(iter(geoprep_models.loader(store, split=None, shuffle=False, batch_size=500)))
    expected = cover.model()(batch).numpy()
    assert_allclose(np.array([nearest(band, CELLS, store["x"], store["y"]) for band in shares]).T, expected, atol=1e-4)
    assert_allclose(np.unique(shares.sum(axis=0))[:-1], 1, atol=1e-5)
    assert np.nanmean(np.abs(shares[0] - KELP)) < 0.06 and "% cover" in made.layer("report").read_text("utf-8")
    session = pytest.importorskip("onnxruntime").InferenceSession(geoprep_models.export(cover, out="m.onnx"))
    assert_allclose(session.run(None, {"context": batch["context"].numpy()})[0], expected, atol=1e-4)


def test_a_map_stops_where_knowledge_does(classes, survey):
    echo, ground = ECHO.copy(), GROUND.copy()
    echo[20:40, 50:70], ground[60:80, 50:70] = np.nan, 9
    layer = {"echo": write("e.tif", echo, CELLS), "ground": write("g.tif", ground, CELLS)}
    made = mapped(classes, survey, layer=layer)
    blank, holes = read(made)[0] == 255, np.isnan(echo) | (ground == 9)
    assert (
        blank[(HEIGHTS > -4) | (HEIGHTS < -86) | holes].all()
        and not blank[(HEIGHTS < -10) & (HEIGHTS > -80) & ~holes].any()
    )
    assert_array_equal(np.isnan(read(made.layer("probabilities"))[0]), blank)
    left_out = made.summary()["left_out"]
    assert left_out["Above sea level"] == np.sum(HEIGHTS > 0) / 4 and sum(left_out.values()) == blank.sum() / 4
    assert left_out["A layer has no data"] == left_out["A category with no label"] == 100
    area = geopandas.GeoSeries([shapely.box(WEST, NORTH - 5000, WEST + 9000, NORTH)], crs=UTM)
    made = mapped(classes, survey, layer=layer, extrapolate=True, area=area)
    assert (read(made)[0, :100, :180] != 255).all() and (read(made) != 255).sum() == 18_000
    assert not read(made.layer("applicability"))[0, :100, :180][blank[:100, :180]].any()
    with pytest.raises(GeoprepError, match=r"would be left out.*--extrapolate"):
        geoprep_models.predict(classes, write("deep.tif", HEIGHTS - 500, CELLS), layer=layer, out="d.tif")


def test_position_fades_so_that_another_survey_is_mapped_by_its_terrain(classes):
    batch = next(iter(geoprep_models.loader(classes.store(), split=None)))
    model, answers = classes.model(), []
    for kilometres in (0, 100, 3000):
        context = batch["context"].clone()
        context[:, -6] += kilometres
        answers.append(model({"context": context}).softmax(dim=1))
    assert torch.allclose(answers[1], answers[2], atol=1e-5) and 1e-3 < (answers[0] - answers[1]).abs().mean() < 0.1


def test_a_model_without_skill_says_so_first(survey, capsys):
    run = survey("noise", value="noise")
    layers = [word for name, path in survey.layer.items() for word in ("--layer", f"{name}={path}")]
    for words in (
        ["info", run.path],
        ["evaluate", run.path],
        ["predict", run.path, survey.raster, *layers, "-o", "m.tif"],
    ):
        with pytest.raises(SystemExit):
            main(list(map(str, words)))
        assert capsys.readouterr().out.startswith("This model has no skill")
    for page in (run.path / "report.html", Path("m_report.html")):
        assert (
            page.read_text("utf-8")
            .partition("</h1>")[2]
            .lstrip()
            .startswith('<p class="note warning">This model has no')
        )
    assert json.loads(Path("m_facts.json").read_text())["commands"][0].startswith("geoprep patches")


def test_named_predictors_for_r(cover):
    geoprep_models.embed(cover, cover.store(), out="f.csv")
    table = pd.read_csv("f.csv")
    for name, cells in (("height", HEIGHTS), ("echo", ECHO), ("ground", GROUND)):
        assert_allclose(table[name], nearest(cells, CELLS, table["x"].to_numpy(), table["y"].to_numpy()), atol=1e-5)
    assert {"kelp", "fold", "slope_13", "echo_mean_102"} <= set(table)
