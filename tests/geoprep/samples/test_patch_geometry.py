import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rioxarray
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer
from rasterio import Affine

from geoprep import GeoprepError
from geoprep.raster.reading import lattice
from geoprep.samples import patches as cutting
from tests.scenes import NORTH, TRANSFORM, UTM, WEST, bilinear, centres, cut, patch_places, plane, write, write_plane

X, Y = WEST + np.array([60.37, 121.0, 150.5]), NORTH - np.array([70.11, 101.0, 60.0])
EXPECTED = plane(*patch_places(X, Y, 8))[:, None]


@given(st.integers(1, 12), st.sampled_from([(2, 2), (0.5, 3), (0.1, 0.1)]), st.integers(0, 10**6))
def test_patches_equal_a_plain_bilinear_with_gaps(size, res, seed):
    random = np.random.default_rng(seed)
    values = np.where(random.random((30, 40)) < 0.05, np.nan, random.normal(size=(30, 40))).astype("float32")
    transform = Affine(res[0], 0, WEST, 0, -res[1], NORTH)
    cells = np.vstack([random.uniform(0, (40, 30), (10, 2)), random.integers(0, 60, (10, 2)) / 2])
    store, _ = cut(
        write("r.tif", values, transform),
        WEST + cells[:, 0] * res[0],
        NORTH - cells[:, 1] * res[1],
        size=size,
        min_valid=0,
    )
    expected = bilinear(values, transform, *patch_places(store["x"], store["y"], size, res))
    assert_allclose(store[f"patch_{size}"][:, 0], expected, atol=1e-5)


def test_sizes_and_scales_come_from_one_pass():
    values = np.random.default_rng(0).normal(size=(100, 120)).astype("float32")
    values[33, 28] = np.nan
    store, _ = cut(write("r.tif", values), X, Y, size=(4, 5), scale=(2, 3))
    assert len(store.patch_shapes) == 6
    for shape in store.patch_shapes:
        fine = bilinear(values, TRANSFORM, *patch_places(store["x"], store["y"], shape.span))
        expected = fine.reshape(-1, shape.size, shape.scale, shape.size, shape.scale).mean(axis=(2, 4))
        assert_allclose(store[shape.name][:, 0], expected, atol=1e-5)


@pytest.mark.parametrize(
    "transform",
    [
        Affine(2, 0, WEST, 0, 2, NORTH - 300),
        Affine(-2, 0, WEST + 300, 0, -2, NORTH),
        Affine(1.6, 1.2, WEST - 100, 1.2, -1.6, NORTH - 60),
    ],
    ids=["south-up", "east-to-west", "rotated"],
)
def test_patches_are_north_up_whatever_the_raster(transform):
    assert_allclose(cut(write_plane("r.tif", (160, 160), transform), X, Y)[1], EXPECTED, atol=1e-4)


def test_pixel_is_point():
    with rasterio.open(write_plane("r.tif"), "r+") as file:
        file.update_tags(AREA_OR_POINT="Point")
    assert_allclose(cut("r.tif", X, Y)[1], EXPECTED, atol=1e-4)


@pytest.mark.parametrize(
    ("driver", "name"), [("netCDF", "r.nc"), ("AAIGrid", "r.asc"), ("COG", "c.tif"), ("VRT", "r.vrt")]
)
def test_formats(driver, name):
    rasterio.shutil.copy(write_plane("r.tif"), name, driver=driver)
    assert_allclose(cut(name, X, Y)[1], EXPECTED, atol=1e-4)


def test_zip_archives_and_data_arrays():
    with zipfile.ZipFile("r.zip", "w") as archive:
        archive.write(write_plane("r.tif"), "survey/r.tif")
    array = rioxarray.open_rasterio("r.tif")
    for raster in ("r.zip", array, array[0, 10:, 5:], array[0, ::-1].T):
        assert_allclose(cut(raster, X, Y)[1], EXPECTED, atol=1e-4)


def test_a_patch_that_spans_files_equals_one_from_the_whole():
    values = np.random.default_rng(0).normal(size=(100, 120)).astype("float32")
    pieces = [
        write(
            f"{top}-{left}.tif",
            values[top : top + 50, left : left + 60],
            Affine(2, 0, WEST + 2 * left, 0, -2, NORTH - 2 * top),
        )
        for top in (50, 0)
        for left in (60, 0)
    ]
    assert_allclose(cut(pieces, X, Y)[1][:, 0], bilinear(values, TRANSFORM, *patch_places(X, Y, 8)), atol=1e-5)


def test_pieces_on_other_lattices_and_crss_are_each_sampled_once():
    to_utm, to_degrees = (Transformer.from_crs(*pair, always_xy=True) for pair in ((4326, UTM), (UTM, 4326)))
    longitude, latitude = to_degrees.transform(WEST + 130, NORTH)
    pieces = [
        write_plane("a.tif", (100, 32)),
        write_plane("b.tif", (70, 30), Affine(3, 0, WEST + 50.7, 0, -3, NORTH + 0.4)),
        write_plane(
            "c.tif",
            (99, 99),
            Affine(2e-5, 0, longitude, 0, -2e-5, latitude),
            lambda *p: plane(*to_utm.transform(*p)),
            crs=4326,
        ),
    ]
    assert_allclose(cut(pieces, X, Y)[1], EXPECTED, atol=1e-3)


def test_the_first_piece_with_data_wins():
    first = np.full((100, 120), -41, "float32")
    first[:, 50:] = np.nan
    shifted = Affine(2, 0, WEST + 0.5, 0, -2, NORTH)
    pieces = [write("a.tif", first), write("b.tif", np.full((100, 120), -42, "float32"), shifted)]
    pieces.append(write("c.tif", np.full((100, 120), -43, "float32")))
    assert cut(pieces, X, Y)[1].mean(axis=(1, 2, 3)).tolist() == [-41, -42, -42]


def test_further_layers_become_named_bands():
    backscatter = write_plane(
        "b.tif", (60, 60), Affine(5, 0, WEST - 7.3, 0, -5, NORTH + 3), lambda x, y: -2 * plane(x, y)
    )
    store, patches = cut(write_plane("r.tif"), X, Y, layer={"backscatter": backscatter})
    assert store.header.bands == ["band_1", "backscatter"]
    assert_allclose(patches, np.hstack([EXPECTED, -2 * EXPECTED]), atol=1e-4)


@pytest.mark.parametrize("nodata", [-9999, -3.4028235e38, -3.3999999521443642e38, np.nan, 0, "mask", "alpha"])
def test_no_data_never_bleeds(nodata):
    values, gap = np.full((100, 120), 7, "float32"), np.zeros((100, 120), bool)
    gap[32, 27] = True
    if nodata == "mask":
        with rasterio.open(write("r.tif", np.where(gap, 99, values)), "r+") as file:
            file.write_mask(~gap)
    elif nodata == "alpha":
        write("r.tif", np.stack([np.where(gap, 99, values), 255 * ~gap]).astype("uint8"), alpha="yes")
    else:
        write("r.tif", np.where(gap, np.float32(nodata), values), nodata=nodata)
    expected = bilinear(np.where(gap, np.nan, values), TRANSFORM, *patch_places(X, Y, 8))
    assert np.isnan(expected).sum() == 4
    assert_allclose(cut("r.tif", X, Y)[1], expected[:, None], atol=1e-6)


def test_scale_and_offset():
    with rasterio.open(write("r.tif", np.full((100, 120), 200, "int16"), nodata=-1), "r+") as file:
        file.scales, file.offsets = [0.25], [-100]
    assert (cut("r.tif", X, Y)[1] == -50).all()
    assert (cut(rioxarray.open_rasterio("r.tif"), X, Y)[1] == -50).all()
    assert (cut(rioxarray.open_rasterio("r.tif", mask_and_scale=True), X, Y)[1] == -50).all()


def test_opposite_depth_signs_are_refused_until_one_is_flipped():
    pieces = [
        write_plane("a.tif", (100, 60)),
        write_plane("b.tif", (100, 60), Affine(2, 0, WEST + 120, 0, -2, NORTH), lambda *p: -plane(*p)),
    ]
    with pytest.raises(GeoprepError, match=r"opposite signs.*--negate"):
        cut(pieces, X, Y)
    assert_allclose(cut(pieces, X, Y, negate="b.tif")[1], EXPECTED, atol=1e-4)


def test_longitudes_wrap_round_a_global_raster():
    def wave(x, y):
        return np.cos(np.radians(x)) + y

    transform = Affine(1, 0, 0, 0, -1, 90)
    _, patches = cut(write_plane("r.tif", (180, 360), transform, wave, crs=4326), [-0.7, -120.2, 359.9], [0, 10, 20])
    assert_allclose(patches[:, 0], wave(*patch_places([-0.7, -120.2, 359.9], [0, 10, 20], 8, (1, 1))), atol=1e-4)


def test_pieces_either_side_of_the_antimeridian():
    pieces = [
        write_plane(f"{west}.tif", (100, 100), Affine(0.01, 0, west, 0, -0.01, 1), lambda x, y: x % 360 - 180, crs=4326)
        for west in (179, -180)
    ]
    _, patches = cut(pieces, [179.99, -179.98], [0.5, 0.5])
    assert_allclose(patches[:, 0], patch_places([-0.01, 0.02], [0, 0], 8, (0.01, 0.01))[0], atol=1e-6)


def test_results_do_not_depend_on_blocks_or_workers(monkeypatch):
    random = np.random.default_rng(0)
    write("r.tif", random.normal(size=(600, 700)).astype("float32"), tiled=True, blockxsize=16, blockysize=16)
    x, y = WEST + random.uniform(0, 1400, 2500), NORTH - random.uniform(0, 1200, 2500)
    store, patches = cut("r.tif", x, y, workers=1, out="a.zarr")
    assert cut("r.tif", x, y, workers=5)[0].header.fingerprint == store.header.fingerprint
    monkeypatch.setattr(cutting, "_TASK_ROWS", 37)
    monkeypatch.setattr(lattice, "_PAGE_SIDE", 16)
    assert_array_equal(cut("r.tif", x, y)[1], patches)


def test_coordinates_keep_their_precision():
    transform = Affine(0.01, 0, WEST, 0, -0.01, 9_000_000)
    values = centres(transform, (100, 100))[1] - 9_000_000
    store, patches = cut(write("r.tif", values, transform), [WEST + 0.5], [8_999_999.5037], size=1)
    assert store["y"][0] == 8_999_999.5037
    assert patches.item() == pytest.approx(-0.4963, abs=1e-6)
