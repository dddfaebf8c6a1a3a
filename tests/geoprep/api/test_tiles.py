import geopandas
import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

import geoprep
from geoprep import GeoprepError
from tests.scenes import NORTH, UTM, WEST, patch_places, plane, write, write_plane


def test_tiles_of_100_hold_their_own_ground_and_the_edges_are_padded_with_no_data():
    codes = np.random.default_rng(0).choice([0, 4], (130, 90), p=[0.7, 0.3]).astype("uint8")
    mask = write("m.tif", codes, Affine(4, 0, WEST, 0, -4, NORTH))
    store = geoprep.tiles(write_plane("r.tif", (260, 180)), mask, size=100, min_valid=0.1, out="s.zarr")
    x, y = patch_places(store["x"], store["y"], 100)
    inside = (x < WEST + 360) & (y > NORTH - 520)
    assert len(store) == 6 and inside.sum() == 260 * 180 and store.header.classes.values == (0, 4)
    assert_allclose(store["image"][:, 0], np.where(inside, plane(x, y), np.nan), atol=1e-4)
    row, column = (((NORTH - y) // 4).astype(int) % 130, ((x - WEST) // 4).astype(int) % 90)
    assert_array_equal(store["mask"], np.where(inside, codes[row, column], 255))
    assert (store["label"] == 0).all()


def test_polygons_are_masks_and_sparse_tiles_are_counted():
    boxes = [shapely.box(WEST, NORTH - 40, WEST + 30, NORTH), shapely.box(WEST + 30, NORTH - 40, WEST + 44, NORTH)]
    fields = geopandas.GeoDataFrame({"crop": ["rye", "oats"]}, geometry=boxes, crs=UTM).to_crs(4326)
    store = geoprep.tiles(write_plane("r.tif", (40, 40)), fields, size=20, out="s.zarr")
    assert store.header.classes.names == ("oats", "rye") and store.header.dropped == {"too few valid cells": 3}
    assert_array_equal(store["mask"][0], np.tile([1] * 15 + [0] * 5, (20, 1)))


def test_overlapping_tiles_never_share_a_cell_across_the_split():
    mask = write("m.tif", np.random.default_rng(0).integers(3, size=(400, 400)).astype("uint8"))
    store = geoprep.tiles(write_plane("r.tif", (400, 400)), mask, size=16, stride=6, out="s.zarr")
    geoprep.split(store)
    used = np.zeros((3, 420, 420), bool)
    for x, y, role in zip(store["x"], store["y"], store["split"], strict=True):
        top, left = round((NORTH - y) / 2 - 8), round((x - WEST) / 2 - 8)
        used[role, top : top + 16, left : left + 16] |= role >= 0
    assert used.any(axis=(1, 2)).all() and used.sum(axis=0).max() == 1


def test_a_mask_elsewhere_is_named():
    elsewhere = write("m.tif", np.ones((9, 9), "uint8"), Affine(2, 0, 0, 0, -2, 0))
    with pytest.raises(GeoprepError, match=r"m\.tif .* does not overlap"):
        geoprep.tiles(write_plane("r.tif"), elsewhere, out="s.zarr")
