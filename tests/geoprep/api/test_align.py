import json
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer
from rasterio import Affine
from rasterio.vrt import WarpedVRT
from rasterio.warp import Resampling

import geoprep
from geoprep import GeoprepError
from geoprep.raster.writing import blocks
from tests.scenes import NORTH, UTM, WEST, centres, plane, write, write_plane


def gdal(path, like, method):
    """GDAL's warper with an exact transformer."""
    grid = {"crs": like.rio.crs, "transform": like.rio.transform(), "width": like.rio.width, "height": like.rio.height}
    with rasterio.open(path) as file, WarpedVRT(file, resampling=Resampling[method], tolerance=1e-12, **grid) as warped:
        return warped.read(1, masked=True).astype(float).filled(np.nan)


def test_a_warp_puts_every_cell_within_a_hundredth_of_a_cell_of_its_place():
    transform = Affine(200, 0, WEST + 200_000, 0, -200, NORTH)
    aligned = geoprep.align(write("r.tif", np.indices((1200, 1200)).astype("float32") + 0.5, transform), crs=4326)
    x, y = Transformer.from_crs(4326, UTM, always_xy=True).transform(*np.meshgrid(aligned.x, aligned.y))
    exact = np.stack([(NORTH - y) / 200, (x - transform.c) / 200])
    inner = ((exact > 1) & (exact < 1199)).all(axis=0)
    assert inner.mean() > 0.8 and np.abs(aligned.values - exact)[:, inner].max() < 0.01


@pytest.mark.parametrize(("method", "res"), [("bilinear", 1.5e-5), ("nearest", 1.5e-5), ("cubic", 1.5e-5)])
def test_agreement_with_gdal(method, res):
    values = np.random.default_rng(0).normal(size=(100, 120)).astype("float32")
    values[40:50, 30:60] = np.nan
    ours = geoprep.align(write("r.tif", values, nodata=np.nan), crs=4326, res=res, resampling=method)
    same = np.isclose(ours, gdal("r.tif", ours, method), atol=0.01 if method != "cubic" else 0.3, equal_nan=True)
    assert same.mean() > 0.998  # the rest lie within the mesh's thousandth of a cell from a cell's edge


@pytest.mark.parametrize("method", ["average", "mode"])
def test_whole_cells_are_pooled_as_gdal_pools_them(method):
    values = np.random.default_rng(0).choice([3, 9], (99, 120)).astype("uint8" if method == "mode" else "float32")
    like = write("like.tif", np.zeros((33, 40), "uint8"), Affine(6, 0, WEST, 0, -6, NORTH))
    ours = geoprep.align(write("r.tif", values), like, resampling=method)
    assert_allclose(ours, gdal("r.tif", ours, method), atol=1e-5)


def test_bilinear_stays_two_by_two_where_gdal_widens_it():
    values = np.zeros((9, 9), "float32")
    values[4, 4] = 1
    like = write("like.tif", np.zeros((3, 3), "uint8"), Affine(6, 0, WEST, 0, -6, NORTH))
    ours = geoprep.align(write("r.tif", values), like, resampling="bilinear")
    assert ours[1, 1] == 1 and gdal("r.tif", ours, "bilinear")[1, 1] < 0.2


@given(st.integers(0, 10**6), st.sampled_from([(-7, 3, 30000), (0, 1, 2)]), st.sampled_from([3.0, 4.0, 5.4]))
def test_the_vote_weighs_partly_covered_cells_and_gives_ties_to_the_lowest_code(seed, codes, res):
    """GDAL 3.10 counts every touched cell once, and breaks ties by reading order."""
    values = np.random.default_rng(seed).choice(codes, (14, 14)).astype("int16")
    like = write("like.tif", np.zeros((5, 5), "uint8"), Affine(res, 0, WEST, 0, -res, NORTH))
    edges, cells = np.arange(6) * res / 2, np.arange(14)
    overlap = np.clip(np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells), 0, None)
    areas = np.stack([overlap @ (values == code) @ overlap.T for code in codes]).round(9)
    assert_array_equal(geoprep.align(write("r.tif", values), like, resampling="mode"), np.array(codes)[areas.argmax(0)])


def test_the_remap_comes_before_the_vote_and_missing_codes_are_counted():
    values = np.array([[111, 112, 113], [114, 115, 61], [61, 61, 61]], "uint8")
    like = write("like.tif", np.zeros((1, 1), "uint8"), Affine(6, 0, WEST, 0, -6, NORTH))
    voted = geoprep.align(write("r.tif", values), like, classes="nmd5")
    assert voted.flag_meanings.split()[voted.flag_values.index(voted.item())] == "Forest"
    values[0, :2] = 99
    with pytest.raises(GeoprepError, match=r"lacks: 99 \(2 pixels\)"):
        geoprep.align(write("r.tif", values), like, classes="nmd5")


def test_unmarked_integers_are_never_interpolated_unless_they_form_a_surface():
    classes = np.random.default_rng(0).choice([0, 10, 255], (40, 40)).astype("uint8")
    assert set(np.unique(geoprep.align(write("c.tif", classes), res=0.7)[1:-1, 1:-1])) == {0, 10, 255}
    surface = geoprep.align(write("d.tif", np.add.outer(np.arange(99), np.arange(99)).astype("int16")), res=0.7)
    assert (surface % 1 > 0).any()


def test_the_file_is_a_cog_with_names_colours_and_class_overviews(monkeypatch):
    values = np.random.default_rng(0).choice([111, 61, 0], (700, 1300)).astype("uint8")
    monkeypatch.setattr(blocks, "BLOCK", 256)
    geoprep.align(write("r.tif", values), classes="nmd5", out="o.tif")
    with rasterio.open("o.tif") as file:
        names = {name: int(code) for code, name in json.loads(file.tags()["GEOPREP_CLASSES"]).items()}
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and file.overviews(1) == [2, 4] and file.nodata == 255
        assert_array_equal(
            file.read(1), np.select([values == 111, values == 61], [names["Forest"], names["Water"]], 255)
        )
        assert set(np.unique(file.read(1, out_shape=(175, 325)))) <= {names["Forest"], names["Water"], 255}
        assert file.colormap(1)[names["Water"]][2] > file.colormap(1)[names["Water"]][0]
    assert "<Category>Water</Category>" in Path("o.tif.aux.xml").read_text()


def test_arrays_in_and_out_and_clipping():
    triangle = shapely.Polygon([(WEST + 20, NORTH - 20), (WEST + 121, NORTH - 20), (WEST + 20, NORTH - 121)])
    outline = geopandas.GeoSeries([triangle], crs=UTM).to_crs(4326)
    clipped = geoprep.align(rioxarray.open_rasterio(write_plane("r.tif")), clip=outline)
    x, y = centres(clipped.rio.transform(), clipped.shape)
    assert max(clipped.shape) <= 52
    assert_allclose(clipped, np.where(shapely.contains_xy(triangle, x, y), plane(x, y), np.nan), atol=1e-4)


def test_slope_is_in_metres_on_a_grid_of_degrees_and_in_feet():
    to_utm = Transformer.from_crs(4326, 32633, always_xy=True)
    transform = Affine(2 / 3600, 0, 15, 0, -1 / 3600, 62)

    def hill(x, y):
        east, north = to_utm.transform(x, y)
        return 0.3 * (east - 500_000) + 0.4 * (north - 6_874_000)

    slope = geoprep.terrain(write_plane("r.tif", (40, 40), transform, hill, crs=4326), layer="slope")
    assert_allclose(slope, np.degrees(np.arctan(0.5)), atol=0.03)
    feet = write_plane("f.tif", (9, 9), Affine(10, 0, 6e6, 0, -10, 2e6), lambda x, y: x - 6e6, crs=2227)
    assert_allclose(geoprep.terrain(feet, layer="slope", z_unit="us-ft"), 45, atol=1e-3)


def test_terrain_has_no_seams(monkeypatch):
    write("r.tif", np.random.default_rng(0).normal(size=(150, 170)).astype("float32"))
    whole = geoprep.terrain("r.tif", scale=(3, 9))
    monkeypatch.setattr(blocks, "BLOCK", 37)
    assert whole.long_name[:2] == ("slope_3", "slope_9") and np.isfinite(whole).all()
    assert_allclose(geoprep.terrain("r.tif", scale=(3, 9)), whole, atol=2e-4)


def test_zion_remaps_to_the_publishers_eight_classes(real_data):
    groups = {1: [11], 2: [21, 22, 23], 3: [31], 4: [41, 42, 43], 5: [52], 6: [71], 7: [81, 82], 8: [90, 95]}
    Path("map.csv").write_text("source,target\n" + "".join(f"{s},{t}\n" for t, codes in groups.items() for s in codes))
    ours = geoprep.align(real_data / "land/zion/nlcd2011.tif", classes="map.csv")
    assert_array_equal(ours, rioxarray.open_rasterio(real_data / "land/zion/nlcd.tif")[0])


def test_aachen_aligns_as_its_south_up_twin_does_and_as_gdal_does(real_data):
    dem, cover = real_data / "land/aachen/elevation.tif", real_data / "land/aachen/clc-aachen_clipped.tif"
    ours = geoprep.align(cover, dem)
    assert_array_equal(ours, geoprep.align(real_data / "formats/rasters/clc-aachen_clipped-unflipped.tif", dem))
    assert np.mean(ours.values == gdal(cover, ours, "nearest")) > 0.9999
    heights = geoprep.align(dem, crs=3035, res=25)
    assert np.nanmax(np.abs(heights.values - gdal(dem, heights, "bilinear"))) < 0.1


def test_the_quality_layers_of_alos_tiles_never_fill_their_gaps():
    Path("alos").mkdir()
    heights = np.array([[100, -9999], [120, 130]], "int16")
    write("alos/ALPSMLC30_N059E018_DSM.tif", heights, nodata=-9999)
    for layer in ("MSK", "STK"):
        write(f"alos/ALPSMLC30_N059E018_{layer}.tif", np.ones((2, 2), "uint8"))
    np.testing.assert_array_equal(geoprep.align("alos", resampling="bilinear"), [[100, np.nan], [120, 130]])


def test_classes_are_never_read_from_averaged_overviews():
    values = np.tile(np.array([10, 10, 10, 90], "uint8"), (64, 16))
    with rasterio.open(write("r.tif", values), "r+") as file:
        file.build_overviews([2, 4], Resampling.average)
    assert np.unique(geoprep.align("r.tif", res=8, resampling="mode")).tolist() == [10]


def test_an_average_leaves_out_the_gaps():
    values = np.array([[0.5, -9999, -9999, -9999], [2.5, 6, -9999, -9999]], "float32")
    assert_array_equal(geoprep.align(write("r.tif", values, nodata=-9999), res=4), [[3, np.nan]])


def test_slopes_on_mars_use_its_own_radius():
    degree = np.radians(3_396_190)
    transform = Affine(1e-4, 0, 137, 0, -1e-4, 0)
    heights = np.tile(0.5 * degree * 1e-4 * np.arange(20, dtype="float32")[:, None], 20)
    slope = geoprep.terrain(write("r.tif", heights, transform, "IAU_2015:49900"), layer="slope")
    assert_allclose(slope, np.degrees(np.arctan(0.5)), atol=1e-3)
