import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

import geoprep
from geoprep import GeoprepError
from geoprep.imagery.lenses import PROJECTIONS, load_lens
from tests.geoprep.imagery.files import save

FRAME = np.random.default_rng(0).integers(256, size=(61, 80, 3)).astype("uint8")


@given(
    st.sampled_from(list(PROJECTIONS)),
    st.fixed_dictionaries(
        {},
        optional={
            "fov": st.sampled_from([150, 180]),
            "pfov": st.sampled_from([60, 100]),
            "format": st.sampled_from(["circular", "fullframe"]),
            "xcenter": st.just(27),
            "radius": st.just(26),
            "pad": st.just(5),
        },
    ).filter(lambda options: not {"format", "radius"} <= options.keys()),
)
def test_projections_agree_with_defisheye(kind, options):
    """But for the very centre, which that package takes from a corner, and for the frame's outermost half pixel."""
    theirs = pytest.importorskip("defisheye").Defisheye(FRAME, dtype=kind, **options).convert().astype(int)
    table, ours = load_lens(kind, **options).table(61, 80), geoprep.defisheye(FRAME, lens=kind, **options)
    inner = (table.y > 0) & (table.y < 59) & (table.x > 10) & (table.x < 69)
    assert inner.mean() > 0.4 and (np.abs(ours - theirs).max(axis=2) > 1)[inner].sum() <= 1


def test_a_calibration_agrees_with_opencv():
    matrix, distortion = np.array([[60.0, 0, 81], [0, 62, 58], [0, 0, 1]]), np.array([0.02, -0.01, 0.01, -0.004])
    Path("lens.json").write_text(
        json.dumps({"K": matrix.tolist(), "D": distortion.tolist(), "width": 160, "height": 120})
    )
    table, straight = (
        load_lens("lens.json", pfov=90).table(120, 160),
        np.array([[80.0, 0, 79.5], [0, 80, 59.5], [0, 0, 1]]),
    )
    expected = cv2.fisheye.initUndistortRectifyMap(matrix, distortion, np.eye(3), straight, (160, 120), cv2.CV_32FC1)
    assert_allclose((table.x, table.y), expected, atol=1e-3)
    assert not load_lens("ingenuity").table(480, 640).outside.any()


def test_masks_follow_their_images_and_are_ignored_outside_the_lens():
    codes = np.random.default_rng(0).choice([0, 3], (6, 8)).astype("uint8").repeat(20, 0).repeat(20, 1)
    for name, pixels in (("images", codes * 80), ("masks", codes)):
        Path("in", name).mkdir(parents=True)
        Image.fromarray(pixels).save(f"in/{name}/a.png")
    geoprep.defisheye("in", lens="ingenuity", pfov=165, out="out")
    image, mask = (np.asarray(Image.open(f"out/{name}/a.png")) for name in ("images", "masks"))
    assert set(np.unique(mask)) == {0, 3, 255} and not image[mask == 255].any()
    assert np.mean((image > 120) == (mask == 3)) > 0.99
    store = geoprep.images("in", lens="ingenuity", size=64, out="s.zarr")
    assert np.mean((store["image"][0, 0] > 120) == (store["mask"][0] == 3)) > 0.97


def test_a_cut_off_jpeg_is_named():
    Image.fromarray(FRAME).save("a.jpg")
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes()[:1500])
    with pytest.raises(GeoprepError, match=r"a\.jpg is corrupt"):
        geoprep.defisheye("a.jpg", lens="linear", out="b.jpg")


def test_real_chessboards_calibrate_and_come_out_straight(real_data):
    folder = real_data / "mars/fisheye_chessboard"
    assert geoprep.calibrate(folder, board="9x6", out="lens.json")["rms_px"] < 0.3

    def bend(pixels):
        rows = cv2.findChessboardCorners(pixels, (9, 6))[1].reshape(6, 9, 2)
        return max(np.linalg.svd(row - row.mean(axis=0))[1][1] / 3 for row in rows)

    bent = cv2.imread(str(folder / "left1.jpg"), cv2.IMREAD_GRAYSCALE)
    assert bend(geoprep.defisheye(bent, lens="lens.json")) < 0.3 < bend(bent)


def test_black_and_white_masks_beside_their_images_gain_no_foreground_outside_the_lens():
    mask = np.zeros((48, 64), "uint8")
    mask[16:32, 24:40] = 255
    save("in/a.jpg", mask), save("in/a_mask.png", mask)
    geoprep.defisheye("in", lens="ingenuity", pfov=165, out="out")
    straight = np.asarray(Image.open("out/a_mask.png"))
    assert set(np.unique(straight)) == {0, 255} and not straight[0].any()


@pytest.mark.parametrize(
    ("lens", "options"),
    [
        *[("linear", {name: np.nan}) for name in ("fov", "pfov", "xcenter", "ycenter", "radius", "angle")],
        ("linear", {"radius": 20, "format": "circular"}),
        ("ingenuity", {"pfov": 90, "fov": 170}),
    ],
)
def test_lens_options_that_are_no_numbers_or_have_no_use_are_errors(lens, options):
    with pytest.raises(GeoprepError, match=f"--{next(iter(options))}"):
        geoprep.defisheye(FRAME, lens=lens, **options)
