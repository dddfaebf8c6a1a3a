"""Other people's files, as they are. Counts come from the data's own notes; values from a plain calculation."""

import numpy as np
import pytest
import rasterio

import geoprep
from geoprep import GeoprepError
from tests.scenes import bilinear, cut, nearest, patch_places

MARINE = "JD211_public_Release_1-4_UTM.bag bdb_02.bag bathy_1m.nc tut_bathy.nc mb.par.surf.1km.sq.nc small_crm.asc LAD_Takuyo_B1_raster_100mm.tif bbdepth.tif bb2017.tif"  # noqa: E501
OTHER = "N10W110.hgt.zip geomatrix.tif rotated.tif clc-aachen_clipped-unflipped.tif cog_scale.tif float_nan.tif na.tif float_raster_with_nodata.tif lc.tif cog_rgb_mask.tif cog_dateline.tif cog_hirise_mars.tif test_esri_wkt.tif dir.asc"  # noqa: E501
CLASSES = ("unflipped.tif", "lc.tif", "cog_dateline.tif", "dir.asc")
RASTERS = [f"marine/formats/{name}" for name in MARINE.split()] + [f"formats/rasters/{name}" for name in OTHER.split()]


@pytest.mark.parametrize("name", [*RASTERS, "netcdf:{}/formats/rasters/reduced.nc:sst"])
def test_every_format_gives_the_right_patches(real_data, name):
    path = name.format(real_data) if "{}" in name else str(real_data / name)
    with rasterio.open(path) as file:
        bands = file.read(masked=True).astype(float).filled(np.nan)
        bands = bands * np.reshape(file.scales, (-1, 1, 1)) + np.reshape(file.offsets, (-1, 1, 1))
        t, size = file.transform, min(6, min(file.shape) - 1)
    random = np.random.default_rng(0)
    cells = np.argwhere(np.isfinite(bands[0]))
    cells = cells[(cells[:, 1] > 3) & (cells[:, 1] < bands.shape[2] - 4)] if "reduced" in name else cells
    row, column = (random.choice(cells, 50) + random.uniform(0.1, 0.9, (50, 2))).T
    x, y = t.c + t.a * column + t.b * row, t.f + t.d * column + t.e * row
    _, patches = cut(path, x, y, size=size, min_valid=0)
    places = patch_places(x, y, size, (np.hypot(t.a, t.d), np.hypot(t.b, t.e)))
    sample = nearest if name.endswith(CLASSES) else bilinear
    expected = np.stack([sample(band, t, *places) for band in bands[: 1 if ".bag" in name else None]], axis=1)
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(patches, expected, rtol=1e-6, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("marine/formats/tut_ship.xyz", "scattered points"),
        ("formats/rasters/reduced.nc", "several grids.*:sst"),
        ("formats/rasters/white-gemini-iv.vrt", "ground control points"),
        ("formats/rasters/test_esri_wkt.tif", "2 x 2 cells.*smaller --size"),
    ],
)
def test_rasters_without_a_right_answer_say_why(real_data, name, message):
    with pytest.raises(GeoprepError, match=message):
        geoprep.patches(real_data / name, random=10, out="s.zarr")


def present_classes(store):
    return {name: count for name, count in store.summary()["classes"].items() if count}


def test_geographe_bay(real_data):
    folder = real_data / "marine/geographe_bay"
    rasters, table = sorted(folder.glob("?PZ*.tif")), folder / "dominant-auv_broad.percent.cover.csv"
    store = geoprep.patches(rasters, table, label="Max_if_2_habitats_have_same", out="s.zarr")
    assert sorted(present_classes(store).values()) == [5, 9, 13, 38, 183, 213]
    assert sum(store.header.dropped.values()) == 1752 - 461


def test_leigh(real_data):
    folder = real_data / "marine/leigh"
    store = geoprep.patches(folder / "eReefDepth.tif", folder / "BPS_points.shp", label="habitat", out="s.zarr")
    assert present_classes(store) == {"Kelp": 24, "MA-SBR": 13, "NA/Sand": 41, "Turfing": 4}
