"""A raster in feet gives the results of its twin in metres."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose
from rasterio import Affine

import geoprep
from geoprep import GeoprepError
from tests.scenes import NORTH, WEST, cut, in_feet, patch_places, plane, write, write_plane


@pytest.mark.parametrize("spelling", ["ft", "Feet", "foot"])
def test_pieces_in_feet_and_metres_make_one_surface(spelling):
    east = in_feet(write_plane("east.tif", (50, 50), Affine(2, 0, WEST + 100, 0, -2, NORTH)), spelling)
    x, y = [WEST + 100.3], [NORTH - 50.4]
    for rasters, unit, metres in (
        ([write_plane("west.tif", (50, 50)), east], "m", 1),
        ([east, "west.tif"], "ft", 0.3048),
    ):
        if unit == "ft":
            with rasterio.open("west.tif", "r+") as file:
                file.units = ["metres"]
        store, patches = cut(rasters, x, y)
        assert store.header.height_unit == unit
        assert_allclose(patches[:, 0] * metres, plane(*patch_places(x, y, 8)), atol=1e-4)


@pytest.mark.parametrize("out", [None, "aligned.tif"])
def test_align_passes_the_unit_on_to_terrain(out):
    aligned = geoprep.align(in_feet(write_plane("dem.tif")), res=4, out=out)
    slope = geoprep.terrain(aligned, layer="slope").values[3:-3, 3:-3]
    assert_allclose(slope, np.degrees(np.arctan(np.hypot(0.3, 0.7))), atol=1e-3)


def test_depth_limits_are_metres():
    depths = np.tile(np.linspace(-10, -50, 300, dtype="float32"), (300, 1))
    geoprep.plan(in_feet(write("r.tif", depths)), budget=1, min_depth=35, max_depth=45, out="p.gpkg")
    columns = (pd.read_csv("p.csv")["x"] - WEST) // 2
    assert (np.abs(depths[0, columns.astype(int)] + 40) <= 5).all()


def test_a_store_takes_no_samples_in_another_unit():
    cut(write_plane("m.tif"), [WEST + 50], [NORTH - 50])
    with pytest.raises(GeoprepError, match=r"unit of height m.* ft"):
        cut(in_feet("m.tif"), [WEST + 70], [NORTH - 50], append=True, overwrite=False)
