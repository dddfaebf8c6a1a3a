from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import geoprep
from geoprep import GeoprepError
from geoprep.imagery.folders import pictures_in
from tests.geoprep.imagery.files import HALVES, PHOTO, by_id, save


def stored(**options):
    return geoprep.images("in", **{"size": 8, "out": "s.zarr", "overwrite": True} | options)


def photos(*names):
    for name in names:
        save(f"in/{name}", PHOTO)


@pytest.mark.parametrize(
    ("pattern", "parts"),
    [
        ("{part}/{name}", ("train", "val", "test")),
        ("{name}/{part}", ("Training", "Validation", "Testing")),
        ("reef/v2/{part}/{part}/{name}", ("train", "valid", "test")),
        ("images/{part}/{name}", ("train2017", "val2017", "test2017")),
        ("{part}/{name}/images", ("seg_train", "seg_val", "seg_test")),
        ("{part}/{name}", ("train_set", "dev_set", "test_set")),
    ],
)
def test_folders_of_a_split_are_kept_and_are_no_classes(pattern, parts):
    expected = {}
    for role, part in enumerate(parts):
        for code, name in enumerate(("kelp", "sand")):
            for number in range(2):
                expected[f"{pattern.format(part=part, name=name)}/{number}.jpg"] = (code, role)
    photos(*expected)
    store = stored()
    assert store.header.classes.names == ("kelp", "sand")
    assert dict(zip(store["id"], zip(store["label"], store["split"], strict=True), strict=True)) == expected


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{part}/images/{n}.jpg", "{part}/masks/{n}.png"),
        ("img/{part}/{n}.jpg", "gt/{part}/{n}.png"),
        ("set/img_dir/{part}/dive/{n}.jpg", "set/ann_dir/{part}/dive/{n}.png"),
        ("{part}_images/{n}.jpg", "{part}_labels/{n}_mask.png"),
        ("{part}/{n}.jpg", "{part}annot/{n}.png"),
        ("{part}/{n}.jpg", "{part}/{n}_mask.png"),
        ("{part}/{n}.jpg", "{part}/{n}.png"),
        ("{part}/{n}_sat.jpg", "{part}/{n}_mask.png"),
        ("{part}/image_{n}.jpg", "{part}/mask_{n}.png"),
        ("{part}/dive{n}/JPEGImages/a.jpg", "{part}/dive{n}/Ground Truth/a.jpg.png"),
    ],
)
def test_each_image_gets_its_own_mask_wherever_the_split_lies(image, mask):
    expected = {}
    for role, part in enumerate(("train", "val", "test")):
        for n in range(2):
            photos(image.format(part=part, n=n))
            save("in/" + mask.format(part=part, n=n), HALVES + 2 * role + n)
            expected[image.format(part=part, n=n)] = (2 * role + n, role)
    store = stored()
    assert dict(zip(store["id"], zip(store["mask"][:, 0, 0], store["split"], strict=True), strict=True)) == expected
    assert pictures_in(Path("in")) == sorted(Path("in", name) for name in expected)
    assert "mask" not in stored(unlabelled=True) and len(geoprep.open_store("s.zarr")) == 6


def test_without_a_labelled_test_set_the_validation_set_tests():
    photos(*(f"{part}/{name}/{part}{name}{n}.jpg" for part in ("train", "val") for name in "ab" for n in range(3)))
    photos("test/unknown.jpg")
    store = stored()
    assert [role == 2 for role in store["split"]] == [not name.startswith("train") for name in store["id"]]


def test_pascal_voc_has_its_split_in_lists():
    for number, part in enumerate(("train", "val", "test")):
        photos(f"VOC2012/JPEGImages/{part}_7.jpg")
        save(f"in/VOC2012/SegmentationClass/{part}_7.png", HALVES + number)
        save(f"in/VOC2012/SegmentationObject/{part}_7.png", HALVES + 9)
        Path("in/VOC2012/ImageSets/Segmentation").mkdir(parents=True, exist_ok=True)
        Path(f"in/VOC2012/ImageSets/Segmentation/{part}.txt").write_text(f"{part}_7\n")
    store = stored()
    assert by_id(store, "split") == {"train_7.jpg": 0, "val_7.jpg": 1, "test_7.jpg": 2}
    assert_array_equal(store["mask"][:, 0, 0], store["split"])


def test_roboflow_masks_get_their_names():
    photos("train/a_jpg.rf.1f.jpg")
    save("in/train/a_jpg.rf.1f_mask.png")
    Path("in/train/_classes.csv").write_text("Pixel Value, Class\n0, background\n1, rock")
    assert stored().header.classes.names == ("background", "rock")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("labels/a.txt", "0 0.5 0.5 0.2 0.1\n", "YOLO"),
        ("Annotations/a.xml", "<annotation><object/></annotation>", "Pascal VOC"),
        ("images/a.json", '{"version": "5", "shapes": []}', "LabelMe"),
        ("_annotations.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n", "boxes"),
        ("_classes.csv", "filename, kelp\na.jpg, 1\n", "Roboflow"),
        ("7.json", '{"id": 7, "result": [{"from_name": "tag"}]}', "one task of Label Studio"),
        ("labels.csv", "Image;Class\na.JPG;kelp\n", "--labels"),
        ("masks/a.npy", "", "mask in a format"),
        ("images/a_mask.gif", "", "mask in a format"),
        ("project.json", '[{"image": "a.jpg", "annotation_id": 1}]', "JSON-MIN"),
    ],
)
def test_labels_that_are_not_read_are_refused_by_name(name, text, cause):
    photos("images/a.jpg")
    Path("in", name).parent.mkdir(exist_ok=True)
    Path("in", name).write_text(text)
    with pytest.raises(GeoprepError, match=f"{cause}.*--unlabelled"):
        stored()
    assert len(stored(unlabelled=True)) == 1


@pytest.mark.parametrize(
    "names",
    [
        ("bus", "car", "train"),
        ("mask", "no_mask"),
        ("depth", "shore"),
        ("photo", "sketch"),
        ("fold1", "fold2"),
        ("a_test", "a_train"),
        ("entrenamiento/kelp", "entrenamiento/sand", "prueba/kelp", "prueba/sand"),
    ],
)
def test_folders_that_may_be_classes_or_not_are_refused_until_told(names):
    photos(*(f"{name}/{number}.jpg" for number, name in enumerate(names)))
    with pytest.raises(GeoprepError, match="--layout classes"):
        stored()
    assert set(stored(layout="classes").header.classes.names) == {name.partition("/")[0] for name in names}


def test_subfolders_of_images_are_dives_only_if_they_are_numbered():
    photos("images/dive1/a.jpg", "images/dive2/b.jpg")
    assert stored()["group"].tolist() == ["dive1", "dive2"]
    photos("images/kelp/c.jpg")
    with pytest.raises(GeoprepError, match="classes or dives"):
        stored()
    assert stored(layout="classes")["label"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["other_name.png", "a.jpg"])
def test_a_folder_of_masks_is_no_class_whatever_its_files_are_called(name):
    photos("north/a.jpg", "south/b.jpg", "west/c.jpg")
    save("in/night/d.png", HALVES * 0)
    assert stored().header.classes.names == ("night", "north", "south", "west")
    save(f"in/facit/{name}", np.kron(HALVES * 255, np.ones((4, 4), "uint8")))
    with pytest.raises(GeoprepError, match=r"^facit .* --masks"):
        stored()


def test_images_in_other_formats_are_counted():
    photos("a.jpg")
    Path("in/a.NEF").touch(), Path("in/b.HEIC").touch()
    assert [Path(name).name for name in stored().dropped()["id"]] == ["b.HEIC"]


@pytest.mark.parametrize(
    ("dtype", "values", "codes"),
    [
        ("float32", [3, 7, -9999, np.nan], [3, 7, 255, 255]),
        ("int32", [-1, 0, 2, -32768], [255, 0, 2, 255]),
        ("uint16", [0, 1, 65535, 1], [0, 1, 255, 1]),
        ("uint8", [0, 85, 170, 255], [0, 1, 2, 3]),
        ("uint8", [0, 1, 2, 255], [0, 1, 2, 255]),
    ],
)
def test_fill_values_are_no_class_and_the_last_of_even_greys_is(dtype, values, codes):
    photos("images/a.jpg")
    save("in/masks/a.tif", np.tile(np.array(values, dtype).repeat(2), (8, 1)))
    assert stored()["mask"][0, 0, ::2].tolist() == codes


def test_masks_in_a_folder_of_any_name_are_no_class():
    photos("bilder/a.jpg")
    save("in/facit/a.png")
    with pytest.raises(GeoprepError, match=r"facit .* --masks"):
        stored()
    assert_array_equal(stored(masks="in/facit")["mask"][:], [HALVES])


def test_a_namesake_in_another_dive_gets_neither_mask_nor_tags():
    photos("images/dive1/1.jpg", "images/dive2/1.jpg", "images/dive1/2.jpg")
    save("in/masks/dive2/1.png"), save("in/masks/dive2/2.png")
    Path("in/tags.csv").write_text("image,tags\ndive2/1.jpg,kelp\ndive1/2.jpg,sand\n")
    store = stored()
    assert store["mask"][:, 0, 0].tolist() == [255, 255, 0] and store["tags"].tolist() == [[-1, -1], [0, 1], [1, 0]]
    Path("in/tags.csv").write_text("image,tags\n1.jpg,kelp\n")
    with pytest.raises(GeoprepError, match="could be any of"):
        stored()


@pytest.mark.parametrize("quality", [30, 75, 95])
def test_black_and_white_jpeg_masks_are_restored(quality):
    disc = np.hypot(*(np.indices((64, 64)) - 30)) < 20
    save("in/images/a.jpg", np.zeros((64, 64), "uint8"))
    save("in/masks/a.jpg", np.uint8(disc * 255), quality=quality)
    store = stored(size=64)
    assert store.header.classes.names == ("0", "255") and (store["mask"][0] != disc).sum() <= (quality < 75) * 4


@pytest.mark.parametrize(("name", "levels"), [("a.jpg", (0, 1, 2)), ("a.jpg", (0, 128, 255)), ("a.png", (0, 0, 255))])
def test_masks_whose_classes_were_blended_are_refused(name, levels):
    rings = np.uint8(levels)[(np.hypot(*(np.indices((64, 64)) - 30)) // 12).clip(max=2).astype(int)]
    save("in/images/a.jpg", np.zeros((64, 64), "uint8"))
    save(f"in/masks/{name}", cv2.GaussianBlur(rings, (3, 3), 0) if name == "a.png" else rings)
    with pytest.raises(GeoprepError, match="blended"):
        stored()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"background": "soil"}, "--background"),
        ({"agreement": 3}, "--agreement"),
        ({"max_depth": 30}, "--max-depth"),
        ({"max_depth": np.nan}, "--max-depth is nan"),
        ({"masks": "in/masks", "unlabelled": True}, "--masks"),
        ({"classes": "ai4mars", "unlabelled": True}, "--classes"),
        ({"layout": "classes", "depth": "in/masks"}, "--depth"),
        ({"layout": "coco", "unlabelled": True}, "--layout has no use"),
        ({"pixel_range": (0, 4095)}, "--pixel-range"),
    ],
)
def test_an_option_without_a_use_is_an_error(options, named):
    photos("images/a.jpg")
    save("in/masks/a.png")
    with pytest.raises(GeoprepError, match=named):
        stored(**options)
    assert not Path("s.zarr").exists()
