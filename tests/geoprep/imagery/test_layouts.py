import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from numpy.testing import assert_array_equal

import geoprep
from geoprep import GeoprepError
from geoprep.imagery.label_studio import decode_rle, regions_of
from tests.geoprep.imagery.files import HALVES, by_id, save


def test_class_folders_and_corrupt_images():
    for name in ("kelp/1.png", "sand/dive/2.png", "3.png"):
        save(f"in/{name}")
    Path("in/kelp/4.png").write_bytes(b"broken")
    store = geoprep.images("in", size=4, out="s.zarr")
    assert by_id(store, "label") == {"1.png": 0, "2.png": 1, "3.png": -1} and store.header.classes.names == (
        "kelp",
        "sand",
    )
    assert store.dropped()["id"].tolist() == ["4.png"]


@pytest.mark.parametrize("root", ["in/msl", "in/merged-0.6/msl/ncam"])
def test_ai4mars_hides_the_rover_and_the_distance_and_keeps_its_test_split(root):
    stems = [f"NLA_39768145{n}EDR_F00{n}0000AUT_04096M1" for n in range(6)]
    for stem in stems:
        save(f"{root}/images/edr/{stem}.JPG")
        save(f"{root}/labels/train/{stem}.png", HALVES + 1)
    for level in (1, 3):
        save(f"{root}/labels/test/masked-gold-min{level}-100agree/{stems[0]}_merged.png", HALVES * 0 + level)
    save(f"{root}/images/mxy/{stems[1].replace('EDR', 'MXY')}.png", HALVES)
    save(f"{root}/images/rng-30m/{stems[2].replace('EDR', 'RNG')}.png", HALVES.T)
    store = geoprep.images("in", size=8, out="s.zarr")
    assert_array_equal(
        store["mask"][:3], [HALVES * 0 + 3, np.where(HALVES, 255, 1), np.where(HALVES.T, 255, HALVES + 1)]
    )
    geoprep.split(store, seed=4)
    assert (store["split"] == 2).tolist() == [True] + [False] * 5 and store["group"][1] == "0010000"
    assert (geoprep.images("in", size=8, agreement=1, out="t.zarr")["mask"][0] == 1).all()


def test_colour_masks_are_resized_without_blending_and_far_pixels_are_ignored():
    colors = np.array([[0, 0, 255], [255, 255, 0], [102, 102, 102]], "uint8")
    codes = np.random.default_rng(0).integers(3, size=(30, 30))
    save("in/images/a.jpg", np.zeros((30, 30, 3), "uint8"))
    save("in/masks/a_mask.png", colors[codes])
    save("in/depth/a.png", np.tile(np.arange(30) * 2000, (30, 1)).astype("uint16"))
    Path("map.csv").write_text('source,target,name\n#0000FF,0,Soil\n"255,255,0",3,Rock\n102 102 102,,\n')
    store = geoprep.images("in", classes="map.csv", size=10, grey=True, out="s.zarr")
    expected = np.where(np.arange(30) > 15, 255, np.array([0, 3, 255])[codes])
    assert_array_equal(store["mask"][0], expected[1::3, 1::3])
    assert geoprep.images("in", out="t.zarr").header.classes.names == ("#0000ff", "#666666", "#ffff00")
    with pytest.raises(GeoprepError, match=r"a_mask\.png has classes .* #0000ff \(\d+ pixels\)"):
        geoprep.images("in", classes="ai4mars", out="u.zarr")


@pytest.mark.parametrize(
    "table",
    [
        "file_id,label,split\na.jpg,\"['Float Rocks', 'Bright Soil']\",train\nb.jpg,Astronomy; Rock outcrop,test\n",
        "image;Float Rocks;Bright_Soil;Astronomy;Rock Outcrop\na;1;1;0;0\nb;0;0;1;1\n",
    ],
)
def test_pancam_tags_are_merged_to_twelve(table):
    for name in "abc":
        save(f"in/data/{name}.jpg")
    Path("in/annotation.csv").write_text(table)
    store = geoprep.images("in", layout="pancam", classes="pancam12", size=4, out="s.zarr")
    assert store.header.tags[:2] == ["Rocks", "Rover tracks"]
    assert store["tags"].tolist() == [[1, 1] + [0] * 10, [1] + [0] * 11, [-1] * 12]


def test_a_brush_stream_with_a_repeated_and_a_listed_run():
    header = f"{8:032b}{7:05b}" + "".join(f"{bits - 1:04b}" for bits in (3, 4, 8, 16))
    bits = header + f"100{5:03b}{200:08b}" + f"001{1:04b}{1:08b}{2:08b}"
    packed = [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]
    assert decode_rle(packed, 8).tolist() == [200] * 6 + [1, 2]


def test_label_studio_choices_are_labels():
    tasks = [
        {
            "data": {"image": f"/data/upload/1/0123abcd-{name}.png"},
            "annotations": [{"result": [{"type": "choices", "value": {"choices": [choice]}}]}],
        }
        for name, choice in (("a", "Sand"), ("b", "Kelp"), ("gone", "Kelp"))
    ]
    save("in/a.png"), save("in/b.png"), Path("in/export.json").write_text(json.dumps(tasks))
    store = geoprep.images("in", layout="label-studio", out="s.zarr")
    assert by_id(store, "label") == {"a.png": 1, "b.png": 0} and store.header.dropped == {"label without an image": 1}


def test_a_real_polygon_export(real_data):
    export = real_data / "formats/label_studio/data_polygons.json"
    save("in/000000000025.jpg", np.zeros((426, 640), "uint8"))
    store = geoprep.images("in", labels=export, background="Sky", size=640, out="s.zarr")
    outline = shapely.Polygon(json.loads(export.read_text())[0]["annotations"][0]["result"][0]["value"]["points"])
    row, column = np.nonzero(store["mask"][0] == 1)
    assert store.header.classes.names == ("Sky", "Airplane") and len(row) / 6.4**2 == pytest.approx(
        outline.area, rel=0.01
    )
    assert (column.mean() / 6.4, row.mean() / 6.4) == pytest.approx(outline.centroid.coords[0], abs=0.2)


def test_a_real_brush_export_has_the_painted_pixels_that_label_studios_sdk_finds(real_data):
    tasks = json.loads((real_data / "formats/label_studio/brush_export.json").read_text())
    regions = [region for task in tasks for region in task["annotations"][0]["result"]]
    painted = [region.covers((800, 1067))[0].inside.sum() for region in regions_of(Path("brush"), regions)]
    assert painted == [15937, 4166, 7789, 5309, 2652, 8574, 13048, 12012, 6636]
