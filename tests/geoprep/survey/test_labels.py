from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geoprep
from geoprep import GeoprepError
from geoprep.labels.class_maps import load_class_map
from geoprep.labels.legend import Legend
from geoprep.survey.columns import Columns
from geoprep.survey.joining import read_survey
from geoprep.tables.writing import write_csv
from tests.scenes import NORTH, WEST, write_plane
from tests.surveys import classes_of, saved


def joined(points, *labels, **columns):
    files = [saved(f"labels_{'abc'[number]}.csv", text) for number, text in enumerate(labels)]
    return read_survey([saved("points.csv", points)], Columns(**columns), labels=files)


def column_of(cells, header="seabed"):
    table = pd.DataFrame({"x": 1, "y": 1, header: cells})
    return read_survey([table], Columns(label=[header])).points


@pytest.mark.parametrize(
    "points",
    ["image,x,y dive1/1.jpg,1,1 dive2/1.jpg,2,2 dive3/1.jpg,3,3", "dive,image,x,y dive1,1,1,1 dive2,1,2,2 dive3,1,3,3"],
)
@pytest.mark.parametrize(
    "labels",
    [
        "image,label dive2/1.jpg,sand dive1/1.jpg,kelp dive4/1.jpg,mud",
        r"image,label C:\Dive2\1.JPG,sand C:\Dive1\1.JPG,kelp C:\Dive4\1.JPG,mud",
        "dive,image,label dive2,1.png,sand dive1,1.png,kelp dive4,1.png,mud",
    ],
)
def test_an_image_never_takes_the_label_of_its_namesake_in_another_dive(points, labels):
    survey = joined(points, labels)
    assert classes_of(survey.points) == ["kelp", "sand", None]
    assert survey.unmatched.counts() == {"label without a position": 1}


def test_tables_that_are_named_after_dives_keep_to_them():
    labels = [
        saved(f"{dive}.csv", f"image,label 1.jpg,{name}") for dive, name in (("south", "sand"), ("north", "kelp"))
    ]
    points = saved("points.csv", "image,x,y north/1.jpg,1,1 south/1.jpg,2,2")
    assert classes_of(read_survey([points], Columns(), labels=labels).points) == ["kelp", "sand"]
    dives = [saved(f"{dive}/log.csv", f"image,x,y 1.jpg,{x},1") for x, dive in enumerate(("north", "south"))]
    labels = [saved("labels.csv", "image,label south/1.jpg,sand north/1.jpg,kelp")]
    assert classes_of(read_survey(dives, Columns(), labels=labels).points) == ["kelp", "sand"]


@pytest.mark.parametrize(
    ("points", "labels"),
    [
        ("image,x,y 1.jpg,1,1", "image,label dive1/1.jpg,kelp dive2/1.jpg,sand"),
        ("image,x,y dive1/1.jpg,1,1 dive2/1.jpg,2,2", "image,label 1.jpg,kelp"),
        ("site,image,x,y a,1.jpg,1,1 b,1.jpg,2,2", "site,image,label a,1.jpg,kelp b,1.jpg,sand"),
    ],
)
def test_a_name_that_fits_two_images_is_refused(points, labels):
    with pytest.raises(GeoprepError, match="--group"):
        joined(points, labels)


def test_any_column_can_tell_images_apart_or_join_the_tables():
    points, labels = "site,image,x,y a,1.jpg,1,1 b,1.jpg,2,2", "site,image,label b,1.jpg,sand a,1.jpg,kelp"
    assert classes_of(joined(points, labels, group="site").points) == ["kelp", "sand"]
    assert classes_of(joined(points, "site,seen b,sand a,kelp", id=["site"]).points) == ["kelp", "sand"]


def test_a_photo_models_predictions_label_a_survey():
    names = ["-kelp", "sand, fine"]
    shares = {f"p({name})": share for name, share in zip(names, ([0.9, 0.2], [0.1, 0.8]), strict=True)}
    write_csv(Path("predictions.csv"), pd.DataFrame({"image": ["a/1.jpg", "b/1.jpg"], "class": names} | shares))
    points = saved("points.csv", "dive,image,x,y b,1.jpg,1,1 a,1.jpg,2,2")
    assert classes_of(read_survey([points], Columns(), labels=["predictions.csv"]).points) == names[::-1]


def test_coralnet_points_vote_and_ties_are_counted():
    votes = {"q0.JPG": ["Sand", "CCA", "Sand"], "q1.JPG": ["Turf", "CCA"]}
    rows = [(name, WEST + 90 + len(seen), NORTH - 90, 0, 0, label) for name, seen in votes.items() for label in seen]
    table = pd.DataFrame(rows, columns=["Name", "x", "y", "Row", "Column", "Label"])
    store = geoprep.patches(write_plane("r.tif"), table, out="s.zarr")
    assert {name: store.header.classes.names[code] for name, code in zip(store["id"], store["label"], strict=True)} == {
        "q0.JPG": "Sand",
        "q1.JPG": "CCA",
    }
    assert "1 labels are ties" in store.header.notes[-1]


def test_points_on_namesakes_vote_apart():
    survey = joined("image,x,y,label a/1.jpg,1,1,kelp a/1.jpg,1,1,kelp b/1.jpg,2,2,sand b/1.jpg,2,2,sand")
    assert (survey.points.ids.tolist(), classes_of(survey.points)) == (["a/1.jpg", "b/1.jpg"], ["kelp", "sand"])


def test_each_table_may_have_its_own_label_column():
    tables = [saved("a.csv", "x,y,habitat 1,1,kelp"), saved("b.csv", "x,y,dominant,habitat 2,2,sand,rough")]
    assert classes_of(read_survey(tables, Columns(label=["habitat", "dominant"])).points) == ["kelp", "sand"]
    with pytest.raises(GeoprepError, match=r"a.csv has no column 'dominant'"):
        read_survey(tables, Columns(label=["dominant"]))
    with pytest.raises(GeoprepError, match="no column 'typo'"):
        read_survey(tables, Columns(label=["habitat", "typo"]))


@pytest.mark.parametrize(
    "cells",
    [[0, 12.5, 30.44], [0, 4, 28, 64], ["5%", "10%"], [0.2, 0.4, 1], list(range(5, 100, 5)), ["<1", "0", "100"]],
)
def test_percent_cover_is_not_taken_for_classes(cells):
    with pytest.raises(GeoprepError, match=r"measurements, not classes.*--cover.*--value"):
        column_of(cells)


@pytest.mark.parametrize(
    ("header", "codes"),
    [("seabed", [0, 1, 2, 99]), ("seabed", [111, 112, 523]), ("landcover", [0, 10, 20, 100]), ("class", [1.1, 1.2])],
)
def test_class_codes_are_not_taken_for_percent_cover(header, codes):
    assert classes_of(column_of(codes, header)) == list(map(str, codes))


def test_marks_for_a_gap_are_no_class_and_renumber_nothing():
    assert column_of(["7", "n/a", "1E+01", "NA"]).labels.codes.tolist() == [7, -1, 10, -1]
    assert classes_of(column_of(["kelp", "#N/A", "NA"])) == ["kelp", None, "NA"]
    for text in ('"x","y","label" 1,1,"kelp" 1,1,NA', "x,y,label,depth 1,1,kelp,3 1,1,NA,NA"):
        assert classes_of(joined(text).points) == ["kelp", None]


def test_a_class_map_keeps_its_codes():
    class_map = load_class_map(saved("map.csv", "source,target,name a,5,Reef b,1E+00,Sand c,n/a, Total,6,"))
    assert (class_map.legend.values, class_map.targets) == ((1, 5), {"a": 5, "b": 1, "c": -1})
    with pytest.raises(GeoprepError, match="both numbers and words"):
        load_class_map(saved("map.csv", "source,target a,5 b,five"))


def test_a_row_of_totals_is_no_sample():
    survey = joined("label,x,y kelp,1,1 sand,2,2 Total,3,3")
    assert survey.points.labels.legend.names == ("kelp", "sand") and len(survey.points) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "habitat"}, "--label has no use without --points"),
        ({"crs": "EPSG:4326"}, "--crs has no use without --points"),
        ({"points": "t.csv", "photo_size": 64}, "--photo-size has no use without --photos"),
        ({"points": "t.csv", "id": ["x", "typo"]}, "no column 'typo' for --id"),
        ({"points": "t.csv", "crs": "EPSG:32755"}, "Leave out --crs"),
        ({"points": "t.csv:sheet"}, "has no sheets or layers"),
    ],
)
def test_an_option_without_a_use_is_an_error(options, message):
    saved("t.csv", "x,y,lon,lat 1,1,147,-43")
    with pytest.raises(GeoprepError, match=message):
        geoprep.patches(write_plane("r.tif"), random=1, out="s.zarr", **options)


def test_spellings_of_one_class_are_one_class_but_a_legend_keeps_its_own():
    points = column_of(["Ma\u00ebrl", "Mae\u0308rl", "Ma\u00ebrl.", "Ma\u00ebrl", "\uff33and", "Sand", "Sand"])
    assert classes_of(points) == ["Ma\u00ebrl"] * 4 + ["Sand"] * 3
    assert Legend.of(["Sand", "Sand."]).counts(np.array([0, 1, 1])) == {"Sand": 1, "Sand.": 2}
    with pytest.raises(GeoprepError, match="--label seabed gives no row a target"):
        column_of(["", ""])


def test_a_row_of_units_is_no_sample():
    table = saved("erddap.csv", "time,longitude,latitude,label UTC,degrees_east,degrees_north, 2020-01-01,3,45,kelp")
    assert classes_of(read_survey([table], Columns()).points) == ["kelp"]
    assert classes_of(read_survey([saved("t.csv", "x,y,label -,-,sand 3,4,kelp")], Columns()).points) == [
        "sand",
        "kelp",
    ]


def test_an_images_position_may_stand_on_its_first_point_only():
    table = saved("t.csv", "image,x,y,label a.jpg,1,1,sand a.jpg,,,kelp a.jpg,,,kelp b.jpg,2,2,sand")
    points = read_survey([table], Columns()).points
    assert (classes_of(points), points.positions.x.tolist()) == (["kelp", "sand"], [1, 2])


def test_only_the_ties_of_kept_samples_are_counted():
    table = pd.DataFrame({"x": [WEST + 50, 0], "y": NORTH - 50, "kelp": 50, "sand": 50})
    store = geoprep.patches(write_plane("r.tif"), table, label=["kelp", "sand"], size=2, out="s.zarr")
    assert store.header.notes[-1].startswith("1 labels are ties")
