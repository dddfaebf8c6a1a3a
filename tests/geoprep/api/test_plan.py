import itertools
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Geod
from rasterio import Affine
from scipy.ndimage import distance_transform_edt, gaussian_filter

import geoprep
from geoprep import GeoprepError
from tests.scenes import NORTH, TRANSFORM, UTM, WEST, centres, nearest, write


def shelf(sign=-1):
    """From 10 m in the west to 50 m in the east, with a hole, and one small rough patch in the south-east."""
    depths = np.tile(np.linspace(10, 50, 300), (300, 1))
    depths[220:250, 200:230] += np.random.default_rng(0).normal(size=(30, 30))
    depths[100:140, 120:160] = np.nan
    return (sign * depths).astype("float32")


@settings(max_examples=3)
@given(st.integers(0, 99), st.sampled_from([-1, 1]))
def test_a_route_keeps_to_its_budget_depths_area_and_start(seed, sign):
    area = shapely.Point(WEST + 300, NORTH - 300).buffer(280) - shapely.box(
        WEST + 250, NORTH - 600, WEST + 300, NORTH - 350
    )
    start, depths = (WEST + 200, NORTH - 150), shelf()
    options = {
        "min_depth": 18,
        "max_depth": 44,
        "area": geopandas.GeoSeries([area], crs=UTM),
        "start": start,
        "seed": seed,
    }
    facts = geoprep.plan(write("r.tif", shelf(sign)), budget=1.5, out="p.gpkg", overwrite=True, **options)
    table, transects = pd.read_csv("p.csv"), geopandas.read_file("p.gpkg", layer="transects")
    route = shapely.LineString(table[["x", "y"]])
    assert (
        route.coords[0] == pytest.approx(start)
        and 1300 < route.length <= 1500
        and route.is_closed
        and area.contains(route)
    )
    assert transects.length.sum() == pytest.approx(1000 * facts["survey_km"], abs=1)
    x, y = shapely.get_coordinates(transects.segmentize(0.3)).T
    under = -depths[((NORTH - y) / 2).astype(int), ((x - WEST) / 2).astype(int)]
    assert under.min() >= 18 and under.max() <= 44


def coast(seed):
    """Heights round a wavy shore, with islands, pinnacles and gaps."""
    random = np.random.default_rng(seed)
    hills, holes = (gaussian_filter(random.normal(size=(140, 160)), scale) for scale in (7, 3))
    heights = np.linspace(6, -45, 160) + 14 * hills / hills.std()
    heights[random.random(heights.shape) < 0.001] = -1
    return np.where(holes > 2.6 * holes.std(), np.nan, heights).astype("float32")


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["elevation", "depth"]), st.sampled_from([0, 20, 45]))
def test_no_point_of_any_plan_breaks_a_limit(seed, kind, standoff):
    heights, cells = coast(seed), Affine(10, 0, WEST, 0, -10, NORTH)
    x, y = centres(cells, heights.shape)
    barred = ~(heights <= -5) | (np.degrees(np.arctan(np.hypot(*np.gradient(heights, 10)))) > 25)
    hazards = shapely.STRtree(shapely.box(x - 5, y - 5, x + 5, y + 5)[barred])
    start = np.unravel_index(distance_transform_edt(np.pad(~barred, 1))[1:-1, 1:-1].argmax(), barred.shape)
    raster = write("r.tif", heights if kind == "elevation" else -heights, cells)
    limits = {"standoff": standoff, "max_slope": 25, "start": (x[start], y[start]), "speed": 2}
    facts = geoprep.plan(raster, budget=4, kind=kind, seed=seed, out="p.gpkg", overwrite=True, **limits)
    table = pd.read_csv("p.csv")
    route = shapely.LineString(table[["x", "y"]])
    assert hazards.query_nearest(route, return_distance=True)[1].min() >= standoff - 1e-6
    assert not len(hazards.query(route, "crosses")) and route.is_closed and 2000 < route.length <= 4000
    assert shapely.box(WEST, NORTH - 1400, WEST + 1600, NORTH).buffer(1e-6 - standoff).contains(route)
    assert facts["hours"] == pytest.approx(route.length / 7200, abs=0.002)
    for leg, least in zip(itertools.pairwise(route.coords), table["least_depth_m"][1:], strict=True):
        under = -nearest(heights, cells, *shapely.get_coordinates(shapely.LineString(leg).segmentize(0.02)).T)
        assert under.min() - 0.5 < least <= under.min() + 1e-3


def test_transit_goes_round_a_cape_and_says_when_it_cannot():
    heights = np.full((100, 100), -60.5, "float32")
    heights[:, 60:], heights[:80, 40:50] = -20.5, 3
    options = {"budget": 5, "max_depth": 30, "start": (WEST + 200, NORTH - 100), "out": "p.gpkg", "overwrite": True}
    geoprep.plan(write("r.tif", heights, Affine(10, 0, WEST, 0, -10, NORTH)), **options)
    route = geopandas.read_file("p.kml").to_crs(UTM).geometry[0]
    assert route.distance(shapely.box(WEST + 400, NORTH - 800, WEST + 500, NORTH)) > 19.99
    heights[:, 40:50] = 3
    with pytest.raises(GeoprepError, match="no safe route"):
        geoprep.plan(write("r.tif", heights, Affine(10, 0, WEST, 0, -10, NORTH)), **options)


def test_water_beyond_a_spit_is_counted_as_cut_off():
    heights = np.full((100, 100), -20, "float32")
    heights[:, 25] = 2
    raster = write("r.tif", heights, Affine(10, 0, WEST, 0, -10, NORTH))
    facts = geoprep.plan(raster, budget=1, standoff=0, start=(WEST + 100, NORTH - 500), out="p.gpkg")
    assert facts["share_cut_off"] == pytest.approx(74 / 99, abs=1e-4) and pd.read_csv("p.csv")["x"].max() < WEST + 250


def test_drying_flats_are_no_sea_and_an_unclear_sign_is_asked_about():
    depths = np.tile(np.linspace(-2, 30, 200, dtype="float32"), (200, 1))
    geoprep.plan(write("r.tif", depths), budget=0.5, out="p.gpkg")
    assert (nearest(depths, TRANSFORM, *pd.read_csv("p.csv")[["x", "y"]].to_numpy().T) > 5).all()
    with pytest.raises(GeoprepError, match=r"which side of zero is the sea.*--kind"):
        geoprep.plan(write("r.tif", depths - 8), budget=0.5, out="q.gpkg")


def test_a_short_dive_visits_the_rare_ground_and_its_gpx_has_the_same_length():
    write("r.tif", shelf(), Affine(4e-5, 0, 20, 0, -2e-5, 60), crs=4326)
    geoprep.plan("r.tif", budget=1, start="20.006,59.996", out="p.gpkg")
    route = geopandas.read_file("p.gpx", layer="routes").geometry[0]
    assert 900 < Geod(ellps="WGS84").geometry_length(route) <= 1000 and Path("p.png").stat().st_size > 10_000
    assert route.intersects(shapely.box(20 + 200 * 4e-5, 60 - 250 * 2e-5, 20 + 230 * 4e-5, 60 - 220 * 2e-5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_depth": 70}, "depths run from 10 to 50"),
        ({"start": "here"}, "not a position"),
        ({"start": "-43,14"}, "off the map"),
        ({"start": (WEST + 280, NORTH - 240)}, "on land or uncharted.*nearest safe start is 147"),
        ({"start": (WEST + 50, NORTH - 50), "min_depth": 20}, r"13\.\d m deep"),
        ({"start": (WEST + 560, NORTH - 30), "max_depth": 14}, "no safe route.*Raise --budget"),
    ],
)
def test_limits_that_leave_no_route_are_named(options, message):
    with pytest.raises(GeoprepError, match=message):
        geoprep.plan(write("r.tif", shelf()), budget=1, out="p.gpkg", **options)
    assert [path.name for path in Path().iterdir()] == ["r.tif"]
