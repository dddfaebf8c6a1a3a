from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pyproj import Transformer
from rasterio import Affine

import geoprep
from geoprep import GeoprepError
from geoprep.imagery.files import decode
from geoprep.survey.columns import Columns
from geoprep.survey.joining import read_survey
from tests.scenes import NORTH, UTM, WEST, write, write_plane
from tests.surveys import saved


def photo(path, color=(0, 0, 0)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (24, 16), color).save(path)


def test_photos_go_by_name_in_nested_folders_and_strays_are_counted(caplog):
    for name, red in (("b/deep/P2.png", 20), ("a/p10.PNG", 100), ("a/p1.png", 10), ("a/stray.png", 0)):
        photo(f"photos/{name}", (red, 0, 255))
    Path("photos/p3.png").write_bytes(b"not an image")
    table = pd.DataFrame({"image": ["p10.jpg", "p3.jpg", "p2.jpg", "p4.jpg", "p1.jpg"], "y": NORTH - 99})
    table["x"] = WEST + np.array([90, 70, 110, 50, 100])
    store = geoprep.patches(write_plane("r.tif"), table, photos="photos", photo_size=8, random=3, out="s.zarr")
    colors = dict(
        zip(store["id"][store["has_photo"]], store["photo"][store["has_photo"], :, 0, 0].tolist(), strict=True)
    )
    assert colors == {"p1.jpg": [10, 0, 255], "p2.jpg": [20, 0, 255], "p10.jpg": [100, 0, 255]} and len(store) == 8
    assert store.header.dropped == {"photo without a position": 1, "corrupt photo": 1}
    assert "p3.png" in " ".join(store.dropped()["id"])


def test_a_row_never_takes_the_photo_of_its_namesake_in_another_dive():
    def photos_of(*tables, folder="photos"):
        found = read_survey(tables, Columns(), photos=[folder]).points.photos
        return [file and file.relative_to(folder).as_posix() for file in found]

    for name in ("north/1.jpg", "south/1.jpg", "south/2.jpg"):
        photo(f"photos/{name}")
    expected = ["south/1.jpg", "north/1.jpg", None]
    assert photos_of(saved("t.csv", "image,x,y south/1.jpg,1,1 north/1.jpg,2,2 north/2.jpg,3,3")) == expected
    dives = saved("south.csv", "image,x,y 1.jpg,1,1"), saved("north.csv", "image,x,y 1.jpg,2,2 2.jpg,3,3")
    assert photos_of(*dives) == expected
    photo("flat/1.jpg")
    with pytest.raises(GeoprepError, match=r"both name .* at different places"):
        photos_of(*dives, folder="flat")
    photo("words/a_drop7.jpg")
    photo("words/b_drop7.jpg")
    with pytest.raises(GeoprepError, match="could be any of"):
        photos_of(saved("t.csv", "image,x,y drop7,1,1"), folder="words")


def test_exif_turns_and_deep_grey():
    pixels = np.zeros((20, 40, 3), "uint8")
    pixels[:, :20] = 255
    exif = Image.Exif()
    exif[274] = 6  # the left side is the top
    Image.fromarray(pixels).save("turned.jpg", exif=exif)
    turned = decode(Path("turned.jpg"), 8)
    assert turned[:, 0].min() > 240 and turned[:, -1].max() < 15
    Image.fromarray(np.full((9, 9), 257 * 90, "uint16")).save("deep.png")
    assert decode(Path("deep.png"), 4).tolist() == np.full((3, 4, 4), 90).tolist()


def test_acfr_poses_join_their_labels_by_image_name():
    longitude, latitude = Transformer.from_crs(UTM, 4326, always_xy=True).transform(WEST + 100, NORTH - 100)
    poses = (
        f"{n} 1223420591.1 {latitude} {longitude} 5 6 30 0 0 0 PR_{n}_LC16.png PR_{n}_RM16.png 2 1 0" for n in (1, 2, 3)
    )
    Path("stereo_pose_est.data").write_text("\n% Produced by seabed_slam\nORIGIN_LATITUDE -43\n" + "\n".join(poses))
    labels = (f"{n}\t1223420591.1\tPR_{n}_LC16.tif\tPR_{n}_RM16.tif\t{c}" for n, c in ((3, 7), (9, 7), (1, 2)))
    Path("image_labels.data").write_text("% labels\n" + "\n".join(labels))
    store = geoprep.patches(write_plane("r.tif"), "stereo_pose_est.data", labels="image_labels.data", out="s.zarr")
    assert dict(zip(store["id"], store["label"], strict=True)) == {
        "PR_1_LC16.png": 2,
        "PR_2_LC16.png": -1,
        "PR_3_LC16.png": 7,
    }
    assert store["x"] == pytest.approx(WEST + 100) and store.header.dropped == {"label without a position": 1}


@pytest.mark.parametrize("stamp", ["2021-05-21 10:00:{:02}", "21/05/2021 10:00:{:02}", "2021-05-21T12:00:{:02}+02:00"])
def test_a_navigation_log_places_photos_by_time(stamp):
    log = pd.DataFrame({"timestamp": [stamp.format(s) for s in (0, 4, 8)], "x": WEST + np.array([60, 100, 120])})
    log.assign(y=NORTH - 90).to_csv("log.csv", index=False)
    for name in ("PR_20210521_100001_000", "PR_20210521_100006_500", "PR_20210521_110000_000"):
        photo(f"photos/{name}.png")
    store = geoprep.patches(write_plane("r.tif"), "log.csv", photos="photos", out="s.zarr")
    assert sorted(store["x"] - WEST) == pytest.approx([70, 112.5]) and store.header.dropped == {
        "photo without a position": 1
    }
    with pytest.raises(GeoprepError, match="--time-offset"):
        geoprep.patches("r.tif", "log.csv", photos="photos", time_offset=999, out="t.zarr")


@pytest.mark.parametrize(
    ("name", "rows", "samples"),
    [
        ("stereo_pose_est.data", 4736, 4736),
        ("freycinet_mpa_03_reef_south_latlong.csv", 8808, 8808),
        ("BENTHOZ-2015-imagelist.csv", 9874, 9874),  # eight more lines repeat the header
        ("squidle_export.csv", 1500, 300),
    ],
)
def test_real_survey_files_need_no_options(real_data, name, rows, samples):
    path = real_data / "marine/tables" / name
    positions = read_survey([path], Columns()).points.positions
    assert geoprep.info(path)["rows"] == rows and positions.crs.to_epsg() == 4326
    west, south, east, north = positions.bounds
    cell = max(east - west, north - south) / 200
    raster = write(
        "r.tif", np.ones((260, 260), "float32"), Affine(cell, 0, west - 30 * cell, 0, -cell, north + 30 * cell), 4326
    )
    store = geoprep.patches(raster, path, out="s.zarr")
    assert len(store) == samples and (store["group"] != "").all()


def test_abrolhos_photos_find_their_rows(real_data):
    folder = real_data / "marine/abrolhos"
    tables, photos = sorted(folder.glob("*.habitat.csv")), sorted((folder / "images").iterdir())
    store = geoprep.patches(folder / "Bathy_Abro.tif", tables, photos=photos, id=["period", "opcode"], out="s.zarr")
    assert store["has_photo"].sum() == len({image.tobytes() for image in store["photo"]}) == 120
