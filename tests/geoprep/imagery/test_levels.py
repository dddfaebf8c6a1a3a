from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import geoprep
from geoprep import GeoprepError
from geoprep.imagery.files import upright
from tests.geoprep.imagery.files import by_id, save
from tests.scenes import NORTH, WEST, write, write_plane

RAMP = np.linspace(0, 1, 64).reshape(8, 8)


def stored(frames, **options):
    Path("in").mkdir(exist_ok=True)
    for name, pixels in frames.items():
        cv2.imwrite(f"in/{name}", pixels)
    return geoprep.images("in", size=8, out="s.zarr", overwrite=True, **options)


def test_frames_of_each_depth_span_the_whole_range():
    color = np.dstack([RAMP * 0, RAMP / 2, RAMP])  # blue, green, red
    frames = {"float.tif": np.float32(RAMP), "double.tif": RAMP, "floats.tif": np.float32(color)}
    for bits, ending in ((12, "tif"), (16, "png"), (12, "png"), (16, "tif")):
        frames[f"grey{bits}.{ending}"] = np.uint16(RAMP * (2**bits - 1))
        frames[f"color{bits}.{ending}"] = np.uint16(color * (2**bits - 1))
    for name, image in by_id(stored(frames), "image").items():
        expected = color[..., ::-1].transpose(2, 0, 1) if frames[name].ndim == 3 else [RAMP] * 3
        assert_allclose(image, 255 * np.array(expected), atol=0.6, err_msg=name)


def test_a_dark_frame_stays_darker_than_the_rest():
    store = stored({"a.png": np.uint16(RAMP * 4000), "b.png": np.uint16(RAMP * 800)})
    assert store["image"][:].max(axis=(1, 2, 3)).tolist() == [249, 50] and "0 to 4095" in store.header.notes[0]
    assert store.header.options["pixel_range"] == [0, 4095]
    assert stored({}, pixel_range=(0, 8000))["image"][:].max(axis=(1, 2, 3)).tolist() == [128, 26]
    for wrong in ((0, np.nan), (5, 5), (5000, 9000)):
        with pytest.raises(GeoprepError, match="--pixel-range"):
            stored({}, pixel_range=wrong)


def test_counts_in_a_narrow_band_are_stretched():
    store = stored({"a.png": np.uint16(np.rint(29000 + RAMP * 510))})
    assert_allclose(store["image"][0, 0], 255 * RAMP, atol=0.8)


@pytest.mark.parametrize(
    ("dtype", "fill", "declared"),
    [
        ("float32", np.nan, None),
        ("float32", -3.4e38, None),
        ("float32", -9999, None),
        ("int16", -32768, None),
        ("float64", 0, 0),
    ],
)
def test_height_chips_share_one_scale_that_gaps_do_not_wreck(dtype, fill, declared):
    chips = np.rint([100 + 255 * RAMP, 355 + 255 * RAMP])
    Path("in").mkdir()
    for name, chip in zip("ab", chips, strict=True):
        write(f"in/{name}.tif", np.where(np.eye(8, k=3), fill, chip).astype(dtype), nodata=declared)
    assert_allclose(stored({})["image"][:, 0], np.where(np.eye(8, k=3), 0, (chips - 100) / 2), atol=0.51)


def test_a_stuck_pixel_does_not_darken_a_frame_of_12_bits():
    frame = np.where(np.eye(8, k=7), 65535, RAMP * 4095).astype("uint16")
    assert_allclose(stored({"a.png": frame})["image"][0, 0, 1:], 255 * RAMP[1:], atol=0.6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_frames_turn_as_pillow_turns_shallow_ones(orientation):
    pixels, exif = np.arange(0, 256, 51, dtype="uint8").reshape(2, 3), Image.Exif()
    exif[274] = orientation
    save("shallow.png", pixels, exif=exif), save("deep.tif", pixels * np.uint16(257), exif=exif)
    assert_array_equal(upright(Path("deep.tif")), upright(Path("shallow.png")))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_cut_off_files_are_left_out():
    noise = np.random.default_rng(0).integers(4096, size=(64, 64, 3), dtype="uint16")
    stored({"a.png": noise, "b.png": noise, "c.jpg": np.uint8(noise), "d.tif": noise})
    for path in map(Path, ("in/b.png", "in/c.jpg", "in/d.tif")):
        path.write_bytes(path.read_bytes()[:-300])
    assert stored({}).dropped()["id"].tolist() == ["b.png", "c.jpg", "d.tif"]


def test_an_appended_photo_gets_the_scale_of_the_store():
    images = stored({"a.png": np.uint16(RAMP * 4000), "b.png": np.uint16(RAMP * 800)})
    table = pd.DataFrame({"image": ["a.png", "b.png"], "x": [WEST + 90, WEST + 110], "y": NORTH - 99})
    geoprep.patches(write_plane("r.tif"), table[:1], photos="in", photo_size=8, out="p.zarr")
    patches = geoprep.patches("r.tif", table[1:], photos="in", photo_size=8, out="p.zarr", append=True)
    assert_array_equal(by_id(patches, "photo")["b.png"], by_id(images, "image")["b.png"])


def test_defisheye_keeps_deep_values_and_blends_in_no_fill():
    heights = np.full((48, 64), 500, "float32")
    heights[20:24, 30:34] = -9999
    save("in/heights.tif", heights)
    cv2.imwrite("in/color.png", np.full((48, 64, 3), (10, 2000, 4000), "uint16"))
    geoprep.defisheye("in", lens="ingenuity", pfov=165, out="out")
    straight = np.asarray(Image.open("out/heights.tif"))
    assert_allclose(straight[np.isfinite(straight)], 500, rtol=1e-5)
    assert cv2.imread("out/color.png", cv2.IMREAD_UNCHANGED)[24, 32].tolist() == [10, 2000, 4000]
    geoprep.defisheye("in/color.png", lens="ingenuity", out="color.bmp")
    assert np.asarray(Image.open("color.bmp"))[24, 32].tolist() == [249, 125, 1]
