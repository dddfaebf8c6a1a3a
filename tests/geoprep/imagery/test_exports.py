import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import geoprep
from geoprep import GeoprepError
from geoprep.imagery.label_studio import regions_of
from geoprep.imagery.regions import Drawing
from tests.geoprep.imagery.files import by_id, save

BLANK = np.zeros((8, 8), "uint8")
LEFT_HALF = {"points": [[0, 0], [50, 0], [50, 100], [0, 100]]}


def result(kind, value, label="rock", **more):
    labelled = {kind: [label]} if kind.endswith("labels") else {}
    return {"type": kind, "original_width": 8, "original_height": 8, "value": value | labelled, **more}


def label_studio(results, **options):
    tasks = [{"data": {"image": name}, "annotations": [{"result": found}]} for name, found in results.items()]
    Path("in/project.json").write_text(json.dumps(tasks))
    return geoprep.images("in", size=8, out="s.zarr", overwrite=True, **options)


@given(st.sampled_from(["rectangle", "ellipse"]), *[st.integers(5, 90)] * 4, st.integers(-180, 360))
def test_turned_shapes_hold_the_pixels_that_their_equations_give(kind, x, y, across, down, degrees):
    value = {"x": x, "y": y, "width": across, "height": down, "radiusX": across, "radiusY": down, "rotation": degrees}
    (region,) = regions_of(Path("a"), [result(kind + "labels", value)])
    drawn = Drawing("a", (30, 50), [(region, 1)], 0)((30, 50))
    row, column = np.indices((30, 50)) + 0.5
    right, below, turn = column - x * 0.5, row - y * 0.3, np.radians(degrees)
    u = (right * np.cos(turn) + below * np.sin(turn)) / (across * 0.5)
    v = (below * np.cos(turn) - right * np.sin(turn)) / (down * 0.3)
    reach = np.hypot(u, v) if kind == "ellipse" else np.maximum(abs(2 * u - 1), abs(2 * v - 1))
    assert drawn[reach < 0.999].all() and not drawn[reach > 1.001].any()


def test_an_export_is_noticed_and_every_kind_of_region_is_drawn():
    for name in "abcde":
        save(f"in/{name}.jpg", BLANK)
    store = label_studio(
        {
            "a.jpg": [
                result("polygonlabels", LEFT_HALF),
                result("rectanglelabels", {"x": 50, "y": 0, "width": 50, "height": 50}),
            ],
            "b.jpg": [],
            "c.jpg": [result("polygon", LEFT_HALF, id="r"), result("labels", LEFT_HALF, id="r")],
            "d.jpg": [result("polygonlabels", LEFT_HALF, "0")],
        },
        background="soil",
    )
    counts = [np.bincount(mask.ravel(), minlength=3)[:3].tolist() for mask in store["mask"][:]]
    assert store.header.classes.names == ("soil", "0", "rock")
    assert counts == [[16, 0, 48], [64, 0, 0], [32, 0, 32], [32, 32, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("region", "cause"),
    [(result("keypointlabels", {"x": 1, "y": 1}), "keypointlabels"), (result("polygon", LEFT_HALF), "no label")],
)
def test_a_region_that_cannot_be_drawn_is_never_left_as_background(region, cause):
    save("in/a.jpg", BLANK)
    with pytest.raises(GeoprepError, match=cause):
        label_studio({"a.jpg": [result("polygonlabels", LEFT_HALF), region]}, background="soil")


def test_tasks_go_to_the_image_in_their_own_folder():
    save("in/dive1/0001.jpg", BLANK), save("in/dive2/0001.jpg", BLANK)
    sand, kelp = ([{"type": "choices", "value": {"choices": [name]}}] for name in ("sand", "kelp"))
    store = label_studio({"/data/local-files/?d=survey%5Cdive1%5C0001.jpg": sand, "s3://b/dive2/0001.jpg?key=1": kelp})
    assert by_id(store, "label") == {"dive1/0001.jpg": 1, "dive2/0001.jpg": 0}
    with pytest.raises(GeoprepError, match="could be any of"):
        label_studio({"/data/upload/1/0123abcd-0001.jpg": sand})


def test_an_upload_finds_the_file_that_label_studio_renamed():
    save("in/my reef (2).jpg", BLANK)
    chosen = [{"type": "taxonomy", "value": {"taxonomy": [["Algae", "Kelp"]]}}]
    store = label_studio({"/data/upload/1/0123abcd-my_reef_2.jpg": chosen})
    assert store.header.classes.names == ("Algae > Kelp",) and store["label"].tolist() == [0]


def test_a_class_map_takes_drawn_classes_by_name_and_never_by_their_order():
    save("in/a.jpg", BLANK)
    store = label_studio({"a.jpg": [result("polygonlabels", LEFT_HALF, "sand")]}, classes="ai4mars", background="soil")
    assert store["mask"][0, 0].tolist() == [2] * 4 + [0] * 4
    with pytest.raises(GeoprepError, match="lacks 'crater'"):
        label_studio({"a.jpg": [result("polygonlabels", LEFT_HALF, "crater")]}, classes="ai4mars")


def coco(path, segmentations, name="a.jpg"):
    annotations = [
        {"image_id": 7, "category_id": category, "segmentation": segmentation}
        for category, segmentation in segmentations
    ]
    categories = [{"id": 0, "name": "unused"}, {"id": 3, "name": "rock"}, {"id": 9, "name": "sand"}]
    images = [{"id": 7, "file_name": name, "width": 8, "height": 8}]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))


@pytest.mark.parametrize(
    "rock",
    [
        [[0, 1, 1, 1, 1, 4, 0, 4], [1, 1, 2, 1, 2, 3, 1, 3]],
        {"size": [8, 8], "counts": [1, 3, 5, 2, 53]},
        {"size": [8, 8], "counts": "135O`1"},
    ],
)
def test_coco_regions_of_each_form_lie_on_top_of_larger_ones(rock):
    save("in/images/a.jpg", BLANK)
    coco("in/annotations/instances_default.json", [(3, rock), (9, [[0, 0, 4, 0, 4, 8, 0, 8]])])
    expected = np.tile(np.repeat([1, 255], 4), (8, 1))
    expected[1:4, 0] = expected[1:3, 1] = 0
    store = geoprep.images("in", size=8, out="s.zarr")
    assert store.header.classes.names == ("rock", "sand")
    assert_array_equal(store["mask"][0], expected)


@pytest.mark.parametrize("export", ["{}/_annotations.coco.json", "annotations/instances_{}2017.json"])
def test_each_part_of_a_coco_split_has_its_own_file(export):
    for width, part in enumerate(("train", "valid", "test"), 1):
        save(f"in/{part}/a.jpg", BLANK)
        coco("in/" + export.format(part), [(3, [[0, 0, width, 0, width, 8, 0, 8]])])
    store = geoprep.images("in", size=8, background="soil", out="s.zarr")
    assert store["mask"][:].sum(axis=(1, 2)).tolist() == [24, 8, 16] and store["split"].tolist() == [2, 0, 1]


def test_coco_boxes_are_refused():
    save("in/a.jpg", BLANK)
    coco("in/result.json", [(3, [])])
    with pytest.raises(GeoprepError, match=r"COCO .* boxes"):
        geoprep.images("in", out="s.zarr")
