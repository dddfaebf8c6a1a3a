"""Values that mean no data, declared or not."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import geoprep
from geoprep import GeoprepError
from tests.scenes import write

SEABED = np.add.outer(np.linspace(-20, -30, 40), np.linspace(0, -14.5, 50)).astype("float32")


def with_hole(fill, dtype="float32"):
    values = SEABED.astype(dtype)
    values[10:20, 10:25] = fill
    return values


@pytest.mark.parametrize(
    ("fill", "dtype"), [(-9999, "float32"), (-32768, "int16"), (32767, "int16"), (1e6, "float32"), (-3e38, "float32")]
)
def test_a_usual_fill_is_a_gap_without_being_declared(fill, dtype):
    raster = write("r.tif", with_hole(fill, dtype))
    assert_array_equal(geoprep.align(raster), np.where(with_hole(0) == 0, np.nan, SEABED.astype(dtype)))
    assert geoprep.terrain(raster, layer="slope").max() < 45


def test_a_seabed_that_passes_through_a_fill_keeps_it():
    deep = np.add.outer(np.arange(40), np.arange(-1030, -980)).astype("int16")
    assert_array_equal(geoprep.align(write("r.tif", deep)), deep)


def test_an_unusual_fill_is_a_question_that_nodata_answers():
    raster = write("r.tif", with_hole(0))
    with pytest.raises(GeoprepError, match=r"exactly 0 .*--nodata band_1=0"):
        geoprep.terrain(raster)
    assert_array_equal(geoprep.align(raster, nodata=0), with_hole(np.nan))
    assert_array_equal(geoprep.align(raster, nodata="none"), with_hole(0))
    with pytest.raises(GeoprepError, match="names the band 'echo'"):
        geoprep.align(raster, nodata="echo=0")


def test_each_band_has_its_own_nodata():
    write("a.tif", with_hole(-1.5))
    write("b.tif", np.where(SEABED < -40, np.float32(7.5), SEABED))
    bands = "".join(
        f'<VRTRasterBand dataType="Float32" band="{number}"><NoDataValue>{gap}</NoDataValue><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{name}</SourceFilename></SimpleSource></VRTRasterBand>'
        for number, name, gap in ((1, "a.tif", -1.5), (2, "b.tif", 7.5))
    )
    place = "<SRS>EPSG:32755</SRS><GeoTransform>500000,2,0,5200000,0,-2</GeoTransform>"
    Path("r.vrt").write_text(f'<VRTDataset rasterXSize="50" rasterYSize="40">{place}{bands}</VRTDataset>')
    assert_allclose(geoprep.align("r.vrt"), [with_hole(np.nan), np.where(SEABED < -40, np.nan, SEABED)])


def test_a_fourth_band_is_a_mask_only_if_it_looks_like_one():
    bands = np.random.default_rng(0).integers(0, 256, (4, 40, 50), "uint8")
    with rasterio.open(write("infrared.tif", bands)) as file:
        assert file.colorinterp[3].name == "alpha"
    assert_array_equal(geoprep.align("infrared.tif"), bands)
    bands[3] = np.where(with_hole(0) == 0, 0, 255)
    assert_array_equal(geoprep.align(write("rgba.tif", bands)), np.where(bands[3], bands[:3], np.nan))
