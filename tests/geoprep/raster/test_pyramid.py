"""The context that `patches` stores, against SciPy and against surfaces whose terrain is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from rasterio import Affine
from scipy.ndimage import gaussian_filter

import geoprep
from geoprep.context import POSITION_STEP, SCALES
from tests.scenes import NORTH, WEST, cut, write, write_plane


def contexts(raster, x, y, **options):
    store, _ = cut(raster, x, y, size=1, context=True, **options)
    return pd.DataFrame(store["context"][np.argsort(store["row"])], columns=store.header.context)


def rough(shape=(300, 700)):
    heights = (gaussian_filter(np.random.default_rng(0).normal(size=shape), 3) * 30 - 40).astype("float32")
    heights[100:130, 200:260] = np.nan
    return heights


def test_a_bowl_has_its_own_slope_direction_and_curvature_at_every_scale():
    bowl = write_plane("r.tif", (1100, 1100), function=lambda x, y: 1e-4 * ((x - WEST) ** 2 + (y - NORTH) ** 2))
    found = contexts(bowl, [WEST + 1000.3], [NORTH - 1200.9]).iloc[0]
    for scale in SCALES:
        own = found[[f"{name}_{scale}" for name in ("slope", "mean_slope", "eastness", "northness", "profile", "plan")]]
        distance = np.hypot(1000.3, 1200.9)
        assert_allclose(own, [2e-4 * distance] * 2 + [-1000.3 / distance, 1200.9 / distance, -2e-4, -2e-4], rtol=0.03)
    assert found["tpi_102"] == pytest.approx(-2e-4 * (2 * 102.4) ** 2, rel=0.1)


def test_the_finest_scales_are_gaussian_means_that_leave_gaps_out():
    heights, (row, column) = rough(), np.array([(0, 0), (99, 230), (131, 261), (200, 511), (299, 699)]).T
    found = contexts(write("r.tif", heights), WEST + 2 * column + 1, NORTH - 2 * row - 1)
    for scale, deviation in ((1, 0.8), (2, 1.6)):
        total, first, second = (
            gaussian_filter(
                np.nan_to_num(heights.astype(float) ** power * (0 * heights + 1)),
                deviation,
                mode="constant",
                truncate=2.5,
            )[row, column]
            for power in range(3)
        )
        assert_allclose(found[f"tpi_{scale}"], heights[row, column] - first / total, atol=1e-4)
        assert_allclose(found[f"relief_{scale}"], np.sqrt(second / total - (first / total) ** 2), atol=1e-3)


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_a_context_depends_on_neither_its_neighbours_nor_the_rasters_corner_nor_its_unit(seed):
    random, heights = np.random.default_rng(seed), rough()
    x, y = WEST + random.uniform(600, 1400, 400), NORTH - random.uniform(0, 600, 400)
    among_many = contexts(write("r.tif", heights), x, y)[:3]
    top, left = random.integers(1, 90, 2)
    padded = np.pad(heights, ((top, 0), (left, 0)), constant_values=np.nan) / np.float32(-0.3048)
    moved = write("moved.tif", padded, Affine(2, 0, WEST - 2 * left, 0, -2, NORTH + 2 * top))
    assert_allclose(contexts(moved, x[:3], y[:3], z_unit="ft", kind="depth"), among_many, rtol=2e-3, atol=2e-3)


def test_positions_are_metres_apart_in_any_crs():
    x, y = [WEST + 50, WEST + 170], [NORTH - 50, NORTH - 140]
    found = contexts(write_plane("r.tif"), x, y).to_numpy(float)
    degrees = geoprep.align("r.tif", crs=4326)
    for other in (found, contexts(degrees, x, y, crs=32755).to_numpy(float)):
        first, second = (row[-6:-3] * POSITION_STEP + row[-3:] for row in (found[0], other[1]))
        assert np.linalg.norm(first - second) == pytest.approx(150, rel=0.005)


def test_labels_bring_a_context_that_holds_none_of_them_and_widens_no_buffer(reef_folder):
    raster, table = reef_folder / "bathymetry.tif", pd.read_csv(reef_folder / "dives.csv")
    options = {"size": 8, "out": "s.zarr", "overwrite": True}
    assert "context" not in geoprep.patches(raster, table.drop(columns="habitat"), **options)
    assert "context" not in geoprep.patches(raster, table, label="habitat", context=False, **options)
    first = geoprep.patches(raster, table, label="habitat", **options)["context"]
    store = geoprep.patches(raster, table, label="dive", **options)
    assert np.array_equal(store["context"], first, equal_nan=True) and store.header.footprint == 8
