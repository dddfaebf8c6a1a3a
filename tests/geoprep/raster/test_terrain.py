import numpy as np
import pytest
from numpy.testing import assert_allclose

from geoprep.raster.terrain import ATTRIBUTES, Neighbourhoods, same_size

HEIGHTS = np.random.default_rng(0).normal(1000, 3, (12, 14)).astype("float32")


def test_three_cell_windows_follow_the_published_formulas():
    windows = np.lib.stride_tricks.sliding_window_view(HEIGHTS.astype(float), (3, 3)).reshape(10, 12, 9)
    a, b, c, d, e, f, g, h, i = np.moveaxis(windows, -1, 0)
    east, north = ((c + 2 * f + i) - (a + 2 * d + g)) / (8 * 2), ((a + 2 * b + c) - (g + 2 * h + i)) / (8 * 5)
    slope, aspect = np.arctan(np.hypot(east, north)), np.arctan2(-east, -north)
    sun = np.radians(45)
    expected = {
        "slope": np.degrees(slope),
        "northness": np.cos(aspect),
        "eastness": np.sin(aspect),
        "curvature": -((d + f - 2 * e) / 4 + (b + h - 2 * e) / 25),
        "roughness": np.ptp(windows, axis=-1),
        "ruggedness": np.sqrt(((windows - e[..., None]) ** 2).sum(axis=-1)),
        "tpi": e - (windows.sum(axis=-1) - e) / 8,
        "hillshade": np.maximum(
            np.cos(sun) * np.cos(slope) + np.sin(sun) * np.sin(slope) * np.cos(np.radians(315) - aspect), 0
        ),
    }
    for name in ATTRIBUTES:
        assert_allclose(Neighbourhoods(HEIGHTS, 3, (2, 5)).attribute(name), expected[name], atol=1e-4, err_msg=name)


@pytest.mark.parametrize("window", [3, 9])
def test_the_slope_of_a_plane_is_right_beside_gaps_and_edges(window):
    row, column = np.indices((20, 20))
    heights = (0.6 * column - 0.8 * row).astype("float32")
    heights[5:9, 6:12] = np.nan
    assert_allclose(same_size(heights, "slope", window, (2, 2)), heights * 0 + np.degrees(np.arctan(0.5)), atol=1e-3)


def test_gaps_take_no_part_in_window_statistics():
    heights = HEIGHTS.copy()
    heights[3:5, 2:6] = np.nan
    window, centre = heights[3:8, 2:7].astype(float), float(heights[5, 4])
    others = np.isfinite(window).sum() - 1
    expected = {
        "tpi": centre - (np.nansum(window) - centre) / others,
        "roughness": np.nanmax(window) - np.nanmin(window),
        "ruggedness": np.sqrt(8 * np.nansum((window - centre) ** 2) / others),
    }
    for name, value in expected.items():
        assert same_size(heights, name, 5, (1, 1))[5, 4] == pytest.approx(value, abs=1e-4)
