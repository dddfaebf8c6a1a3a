"""Heights, classes and pictures are told apart once, and every command treats them accordingly."""

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose
from rasterio import Affine
from scipy.ndimage import gaussian_filter

import geoprep
from geoprep import GeoprepError
from tests.scenes import NORTH, WEST, cut, plane, write, write_plane

X, Y = [WEST + 60.7, WEST + 101.3], [NORTH - 71.1, NORTH - 90.4]
MOUND = (5 * np.exp(-np.sum(np.square(np.indices((21, 21)) - 10), axis=0) / 8) - 30).astype("float32")


def codes(dtype):
    field = gaussian_filter(np.random.default_rng(0).normal(size=(100, 120)), 2)
    return np.array([10, 80, 30, 50, 20, 60], dtype)[np.digitize(field, np.quantile(field, np.arange(1, 6) / 6))]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("cell", [0.7, 2, 5])
def test_classes_are_never_blended(dtype, cell):
    layer = write("c.tif", codes(dtype), Affine(cell, 0, WEST + 40.3, 0, -cell, NORTH - 40.3))
    store, _ = cut(write_plane("r.tif"), X, Y, layer={"substrate": layer}, scale=3)
    assert [band.kind for band in store.header.band_info] == ["height", "category"]
    for values in (store["patch_8"][:, 1], store["patch_8x3"][:, 1], geoprep.align(layer, res=3).values):
        assert len(found := set(np.unique(values[(values > 0) & (values < 100)]))) > 3 and found <= set(codes(int).flat)


def test_a_finer_layer_is_averaged_in_patches_as_in_tiles():
    speckle = np.random.default_rng(0).normal(size=(400, 480)).astype("float32")
    layer = {"echo": write("e.tif", speckle, Affine(0.5, 0, WEST, 0, -0.5, NORTH))}
    expected = speckle.reshape(100, 4, 120, 4).mean(axis=(1, 3))[:8, :8]
    assert_allclose(cut(write_plane("r.tif"), [WEST + 8], [NORTH - 8], layer=layer)[1][0, 1], expected, atol=1e-5)
    assert_allclose(geoprep.tiles("r.tif", layer=layer, size=8, out="t.zarr")["image"][0, 1], expected, atol=1e-5)


def test_level_ground_in_whole_metres_is_interpolated_unless_kind_says_otherwise():
    raster = write("r.tif", np.add.outer(np.arange(80) // 7, np.arange(90) // 5).astype("int16"))
    assert (geoprep.align(raster, res=0.7) % 1 > 0).any()
    assert geoprep.align(raster, res=0.7, kind="category").dtype == np.int16


def test_a_picture_holds_no_heights():
    raster = write("r.tif", np.random.default_rng(0).integers(0, 256, (3, 30, 30), "uint8"))
    for command in (geoprep.terrain, lambda raster: geoprep.plan(raster, budget=1, out="p.gpkg")):
        with pytest.raises(GeoprepError, match=r"no heights.*picture"):
            command(raster)


@pytest.mark.parametrize("told", [{"crs": "EPSG:32755+5715"}, {"tag": "down"}, {"kind": "depth"}])
def test_a_mound_is_a_mound_where_depths_are_positive(told):
    with rasterio.open(write("down.tif", -MOUND, crs=told.get("crs", "EPSG:32755")), "r+") as file:
        file.update_tags(1, positive=told.get("tag", ""))
    expected = MOUND[10, 10] - (MOUND[6:15, 6:15].sum() - MOUND[10, 10]) / 80
    aligned = geoprep.align("down.tif", kind=told.get("kind", ()), out="aligned.tif")
    assert geoprep.terrain(aligned, layer="bpi", scale=9)[10, 10] == pytest.approx(expected, abs=1e-4)


def test_the_heights_need_not_be_the_first_band():
    with rasterio.open(write("r.tif", np.stack([MOUND**2, MOUND])), "r+") as file:
        file.descriptions = "backscatter", "elevation"
    assert_allclose(geoprep.terrain("r.tif"), geoprep.terrain(write("alone.tif", MOUND)))


def test_a_grid_in_feet_must_name_its_heights_unit():
    ramp = np.tile(np.arange(30.5, 70, dtype="float32"), (40, 1))
    raster = write("r.tif", ramp, Affine(10, 0, 1_650_000, 0, -10, 1_480_000), "EPSG:2258")
    for command in (geoprep.terrain, lambda raster: geoprep.align(raster, crs=32613)):
        with pytest.raises(GeoprepError, match="--z-unit"):
            command(raster)
    slope = geoprep.terrain(geoprep.align(raster, crs=32613, res=3, z_unit="Foot_US"), layer="slope")
    assert slope.median() == pytest.approx(np.degrees(np.arctan(0.1)), abs=0.01)


def test_files_that_cover_one_ground_must_agree():
    depth, tide = write_plane("depth.tif"), write_plane("tide.tif", function=lambda x, y: plane(x, y) + 0.4)
    assert_allclose(geoprep.align([depth, tide]), geoprep.align(depth))
    with pytest.raises(GeoprepError, match=r"disagree.*--layer"):
        geoprep.align([depth, write_plane("echo.tif", function=lambda x, y: np.sin(x) - 12)])


def test_a_polder_is_no_mistake_of_sign():
    ground = np.tile(np.linspace(-4, 4, 80, dtype="float32"), (30, 1))
    west, beside = write("west.tif", ground[:, :40]), Affine(2, 0, WEST + 80, 0, -2, NORTH)
    assert_allclose(geoprep.align([west, write("east.tif", ground[:, 40:], beside)]), ground)
    with pytest.raises(GeoprepError, match="opposite signs"):
        geoprep.align([write("a.tif", ground[:, :40] - 20), write("b.tif", 20 - ground[:, 40:], beside)])


def test_the_summary_names_a_ballpark_datum_shift():
    unknown_datum = "+proj=utm +zone=55 +south +ellps=intl"
    for crs, count in ((unknown_datum, 1), ("EPSG:28355", 0)):
        store, _ = cut(write_plane("r.tif", crs=crs), [147.0015], [-43.3535], crs=4326)
        assert sum("ballpark" in note for note in store.header.notes) == count


@pytest.mark.parametrize("res", [float("nan"), float("inf"), 0])
def test_a_cell_size_must_be_a_positive_number(res):
    with pytest.raises(GeoprepError, match="one positive cell size"):
        geoprep.align(write_plane("r.tif"), res=res)
