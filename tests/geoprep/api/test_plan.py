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

import geoprep
from geoprep import GeoprepError
from tests.scenes import NORTH, UTM, WEST, write


def shelf(sign=-1):
    """From 10 m in the west to 50 m in the east, with a hole, and one small rough patch in the south-east."""
    depths = np.tile(np.linspace(10, 50, 300), (300, 1))
    depths[220:250, 200:230] += np.random.default_rng(0).normal(size=(30, 30))
    depths[100:140, 120:160] = np.nan
    return (sign * depths).astype("float32")


@settings(max_examples=4)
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
    assert route.coords[0] == pytest.approx(start) and 1400 < route.length <= 1500 and area.contains(route)
    assert transects.length.sum() == pytest.approx(1000 * facts["survey_km"], abs=1)
    x, y = shapely.get_coordinates(transects.segmentize(0.3)).T
    under = -depths[((NORTH - y) / 2).astype(int), ((x - WEST) / 2).astype(int)]
    assert under.min() >= 18 and under.max() <= 44


def test_a_short_dive_visits_the_rare_ground_and_its_gpx_has_the_same_length():
    write("r.tif", shelf(), Affine(4e-5, 0, 20, 0, -2e-5, 60), crs=4326)
    geoprep.plan("r.tif", budget=1, start="20.006,59.996", out="p.gpkg")
    route = geopandas.read_file("p.gpx", layer="routes").geometry[0]
    assert 950 < Geod(ellps="WGS84").geometry_length(route) <= 1000 and Path("p.png").stat().st_size > 10_000
    assert route.intersects(shapely.box(20 + 200 * 4e-5, 60 - 250 * 2e-5, 20 + 230 * 4e-5, 60 - 220 * 2e-5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_depth": 70}, "depths run from 10 to 50"),
        ({"start": "here"}, "not a position"),
        ({"start": "-43,14"}, "far from the map"),
        ({"start": (WEST - 5000, NORTH)}, "Raise --budget"),
    ],
)
def test_limits_that_leave_no_route_are_named(options, message):
    with pytest.raises(GeoprepError, match=message):
        geoprep.plan(write("r.tif", shelf()), budget=1, out="p.gpkg", **options)
    assert [path.name for path in Path().iterdir()] == ["r.tif"]
