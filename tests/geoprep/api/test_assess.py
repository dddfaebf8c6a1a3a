"""`sample` and `assess`, against a published example and against maps whose truth is known."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod
from rasterio import Affine
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree
from scipy.stats import binomtest

import geoprep
from geoprep import GeoprepError
from tests.scenes import NORTH, TRANSFORM, UTM, WEST, centres, nearest, write


def margin(estimate):
    return estimate["high"] - estimate["estimate"]


def test_the_example_of_olofsson_and_others():
    cells = [200_000, 150_000, 3_200_000, 6_450_000]
    counts = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    codes = np.repeat(np.arange(1, 5, dtype="uint8"), cells).reshape(-1, 2000)
    rows = [
        (WEST + 30 * column + 15, NORTH - 30 * first - 15, truth)
        for first, own in zip(np.cumsum([0, *cells[:-1]]) // 2000, counts, strict=True)
        for column, truth in enumerate(np.repeat([1, 2, 3, 4], own))
    ]
    raster = write("m.tif", codes, Affine(30, 0, WEST, 0, -30, NORTH))
    found = geoprep.assess(raster, pd.DataFrame(rows, columns=["x", "y", "truth"]), label="truth", design="stratified")
    areas = [(round(own["area_ha"]["estimate"]), round(margin(own["area_ha"]))) for own in found["classes"].values()]
    assert areas == [(21_158, 6_158), (11_686, 3_756), (285_770, 15_510), (581_386, 16_282)]
    assert (round(found["accuracy"]["estimate"], 3), round(margin(found["accuracy"]), 3)) == (0.947, 0.018)
    first = found["classes"]["1"]
    assert first["mapped_ha"] == pytest.approx(18_000)
    assert [(round(first[key]["estimate"], 2), round(margin(first[key]), 2)) for key in ("users", "producers")] == [
        (0.88, 0.07),
        (0.75, 0.21),
    ]


@pytest.fixture
def scene():
    """The truth, and a map of it with errors, a rare class and a blank strip."""
    random = np.random.default_rng(0)
    field, noise = (gaussian_filter(random.normal(size=(200, 300)), scale) for scale in (8, 2))
    truth, mapped = (
        np.digitize(field / field.std() + error, [-1.9, 0.3]) + 1 for error in (0, 0.5 * noise / noise.std())
    )
    mapped[:, :20] = 0
    write("m.tif", mapped.astype("uint8"), nodata=0)
    return np.where(mapped, truth, 0), mapped


def visited(truth, **options):
    geoprep.sample("m.tif", out="s.gpkg", overwrite=True, **options)
    table = pd.read_csv("s.csv")
    return table.assign(reference=nearest(truth, TRANSFORM, table["x"].to_numpy(), table["y"].to_numpy()))


def test_a_sample_has_enough_of_each_class_is_spread_and_records_its_design(scene):
    table, mapped = visited(scene[1], count=300), scene[1]
    assert (table["reference"] == table["stratum"]).all() and not table.duplicated(["x", "y"]).any()
    assert len(table) == 300 and table["stratum"].value_counts().min() == 50
    np.testing.assert_allclose(table.groupby("stratum")["weight"].sum(), np.bincount(mapped.ravel())[1:] * 4e-4)
    places = table.loc[table["stratum"] == 2, ["x", "y"]].to_numpy()
    at_random = np.random.default_rng(0).permutation(
        np.column_stack([axis[mapped == 2] for axis in centres(TRANSFORM, mapped.shape)])
    )
    gaps = [cKDTree(some).query(some, 2)[0][:, 1].mean() for some in (places, at_random[: len(places)])]
    assert gaps[0] > 1.1 * gaps[1]
    assert (
        geopandas.read_file("s.gpx", layer="waypoints").to_crs(UTM).distance(geopandas.read_file("s.gpkg")).max() < 0.01
    )


def test_intervals_hold_the_true_areas_of_the_map_and_of_zones(scene):
    truth, held = scene[0], []
    zones = geopandas.GeoDataFrame(
        {"name": ["east"]}, geometry=[shapely.box(WEST + 300, NORTH - 999, WEST + 999, NORTH)], crs=UTM
    )
    for seed in range(30):
        found = geoprep.assess("m.tif", visited(truth, count=400, seed=seed), label="reference", zones=zones)
        for findings, cells in ((found, truth), (found["zones"]["east"], truth[:, 150:])):
            areas = [(findings["classes"][str(code)]["area_ha"], np.sum(cells == code) * 4e-4) for code in (2, 3)]
            held += [(area["low"] <= true <= area["high"], margin(area) / true) for area, true in areas]
    assert np.mean(held, axis=0)[0] > 0.9 and np.mean(held, axis=0)[1] < 0.2
    assert found["zones"]["east"]["classes"]["3"]["mapped_ha"] == pytest.approx(np.sum(scene[1][:, 150:] == 3) * 4e-4)


def test_a_spread_sample_is_credited_with_its_precision():
    """The truth is one wide patch, so the textbook's interval is several times the real scatter."""
    truth = np.where(np.hypot(*np.indices((200, 300))) < 170, 1, 2)
    write("m.tif", np.ones(truth.shape, "uint8"))
    tables = [visited(truth, count=200, seed=seed) for seed in range(12)]
    areas = [geoprep.assess("m.tif", table, label="reference")["classes"]["1"]["area_ha"] for table in tables]
    textbook = geoprep.assess("m.tif", tables[0], label="reference", design="stratified")["classes"]["1"]["area_ha"]
    share = np.mean(tables[0]["reference"] == 1)
    assert margin(textbook) == pytest.approx(1.96 * 24 * (share * (1 - share) / 199) ** 0.5)
    scatter = np.std([area["estimate"] for area in areas])
    assert scatter < np.mean([margin(area) for area in areas]) / 1.96 < 2 * scatter < margin(textbook) / 1.96


def test_points_that_all_agree_leave_doubt(scene):
    table = visited(scene[1], count=300)
    users = geoprep.assess("m.tif", table, label="reference")["classes"]["1"]["users"]
    count = int((table["stratum"] == 1).sum())
    assert [users["low"], users["high"]] == pytest.approx(binomtest(count, count).proportion_ci())


def test_a_wanted_precision_is_reached(scene):
    found = geoprep.assess("m.tif", visited(scene[0], precision=0.04), label="reference")
    assert 0.025 < margin(found["accuracy"]) <= 0.04


def test_other_points_get_scores_but_no_areas_and_blank_cells_are_counted(scene):
    x, y = WEST + np.arange(-9, 600, 10), np.full(61, NORTH - 201.0)
    truth, mapped = (nearest(cells, TRANSFORM, x, y) for cells in scene)
    table = pd.DataFrame({"x": x, "y": y, "seen": np.where(truth > 0, truth, 2)})
    found = geoprep.assess("m.tif", table, label="seen", out="a.html")
    assert (found["points"], found["off_the_map"], found["on_blank_cells"]) == (56, 1, 4)
    assert found["accuracy"]["estimate"] == pytest.approx(np.mean((truth == mapped)[mapped > 0]))
    assert "area_ha" not in found["classes"]["2"] and "not a probability sample" in Path("a.html").read_text("utf-8")


def test_cells_of_degrees_shrink_towards_the_pole():
    write(
        "m.tif", np.repeat(np.array([700, -3], "int16"), 3000).reshape(60, 100), Affine(0.01, 0, 20, 0, -0.5, 70), 4326
    )
    strata = geoprep.sample("m.tif", count=2000, kind="category", out="s.gpkg")["strata"]
    area = abs(Geod(ellps="WGS84").geometry_area_perimeter(shapely.box(20, 55, 21, 70).segmentize(0.01))[0])
    assert strata["700"]["hectares"] == pytest.approx(area / 1e4, rel=1e-4)
    northern = pd.read_csv("s.csv").query("stratum == '700'")["latitude"] > 62.5
    sines = np.sin(np.radians([55, 62.5, 70]))
    assert northern.mean() == pytest.approx((sines[2] - sines[1]) / (sines[2] - sines[0]), abs=0.01)


def test_a_map_of_values():
    random = np.random.default_rng(0)
    truth = gaussian_filter(random.normal(size=(200, 300)), 6) * 200 + 40
    write("m.tif", (truth + 3 + random.normal(0, 4, truth.shape)).astype("float32"))
    found = geoprep.assess("m.tif", visited(truth, count=500), label="reference")["values"]["reference"]
    for figure, true in (("bias", 3), ("rmse", 5), ("mean", truth.mean()), ("r2", 1 - 25 / truth.var())):
        assert found[figure]["low"] < true < found[figure]["high"] and margin(found[figure]) < 0.2 * true


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(longitude=table["longitude"] + 1), "do not overlap"),
        (lambda table: table.assign(reference="Kelp"), "Kelp match none.*--classes"),
        (lambda table: table.replace({"reference": {1: "one"}}), "one match none"),
        (
            lambda table: table[(table["stratum"] > 1) | ~table["stratum"].duplicated()],
            "fewer than two points.*1 has 1",
        ),
        (lambda table: table[table["stratum"] > 1], "fewer than two points"),
    ],
)
def test_bad_points_get_one_message(scene, change, message):
    with pytest.raises(GeoprepError, match=message):
        geoprep.assess("m.tif", change(visited(scene[0], count=60).astype({"reference": int})), label="reference")
