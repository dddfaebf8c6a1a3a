from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoprep import GeoprepError
from geoprep.labels.class_maps import load_class_map
from geoprep.labels.encoding import encode
from geoprep.survey.columns import Columns
from geoprep.survey.joining import read_survey
from tests.surveys import classes_of

CLEAN = "id,longitude,latitude,habitat\n007,147.5,-43.25,NA\n010,147.625,-43.5,None\n011,147.75,-43.75,Kelp reef\n"
FRAME = pd.DataFrame(
    {
        "id": ["007", "010", "011"],
        "longitude": [147.5, 147.625, 147.75],
        "latitude": [-43.25, -43.5, -43.75],
        "habitat": ["NA", "None", "Kelp reef"],
    }
)
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Survey of May, 2015\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("NA\n", "NA\n\n,,,\n") + ",,,\n",
    "headers": CLEAN.replace("id,longitude,latitude,habitat", "ID , Longitude (deg), LATITUDE,Habitat "),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("011", "id,longitude,latitude,habitat\n011"),
}


def check(source):
    points = read_survey([source], Columns(id=["id"], label=["habitat"])).points
    assert points.ids.tolist() == FRAME["id"].tolist() and classes_of(points) == FRAME["habitat"].tolist()
    assert points.positions.crs.to_epsg() == 4326
    np.testing.assert_array_equal([points.positions.x, points.positions.y], FRAME[["longitude", "latitude"]].T)


def read_text(text, classes=None, **columns):
    Path("t.csv").write_text(text, encoding="utf-8")
    return read_survey(["t.csv"], Columns(**columns), classes).points


@pytest.mark.parametrize("form", SAVED)
def test_text_files_as_people_save_them(form):
    Path("t.csv").write_bytes(SAVED[form].encode())
    check("t.csv")


def test_other_formats():
    FRAME.to_excel("t.xlsx", index=False, startrow=2)
    FRAME.to_parquet("t.parquet")
    shapes = geopandas.GeoDataFrame(
        FRAME[["id", "habitat"]], geometry=geopandas.points_from_xy(FRAME.longitude, FRAME.latitude), crs=4326
    )
    shapes.to_parquet("g.parquet")
    for name in ("t.gpkg", "t.shp", "t.geojson"):
        shapes.to_file(name)
    for source in ("t.xlsx", "t.parquet", "g.parquet", "t.gpkg", "t.shp", "t.geojson", FRAME, shapes):
        check(source)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("010", "007"), r"repeated values \(007\)"),
        (CLEAN.replace("147.625", "147d67m"), "'147d67m' in column 'longitude', data row 2"),
        (CLEAN.replace("Kelp reef", "Kelp, reef"), "data row 3 has more cells"),
        ('id,x,y\n1,"500,123","200,456"\n', "decimals or thousands"),
        ("", "empty"),
    ],
)
def test_faults_are_named(text, message):
    with pytest.raises(GeoprepError, match=message):
        read_text(text, id=["id"])


def test_grouped_thousands():
    for text in ('x,y\n"500,123.5","5,200,456.25"\n', "x;y\n500.123,5;5.200.456,25\n", "x;y\n500 123,5;5 200 456,25\n"):
        positions = read_text(text).positions
        assert (positions.x[0], positions.y[0]) == (500123.5, 5200456.25)


def test_spellings_of_a_class_are_merged_and_empty_is_unlabelled():
    points = read_text("x,y,c\n1,1,Kelp\n1,1, kelp\n1,1,Kelp\n1,1,\n1,1,sand\n", label=["c"])
    assert classes_of(points) == ["Kelp", "Kelp", "Kelp", None, "sand"]


def test_whole_number_labels_keep_their_values():
    assert read_text("x,y,c\n1,1,10\n1,1,2.0\n1,1,0\n", label=["c"]).labels.codes.tolist() == [10, 2, 0]


def test_cover_columns_are_mapped_before_the_largest_is_taken():
    text = "x,y,c.sponge,c.coral,c.sand,c.total\n1,1,30,30,40,100\n1,1,0,0,0,0\n1,1,,10,90,100\n"
    assert classes_of(read_text(text, label=["c.sponge", "c.coral", "c.sand"])) == ["c.sand", None, "c.sand"]
    Path("map.csv").write_text("source,target,name\nc.sponge,0,Reef\nc.coral,0,Reef\nc.sand,1,Sand\nc.total,,\n")
    assert classes_of(read_text(text, "map.csv", label=["c.*"])) == ["Reef", None, "Sand"]
    assert classes_of(read_text(text, label=["c.*"])) == ["c.sand", None, "c.sand"]
    with pytest.raises(GeoprepError, match="looks like a total"):
        read_text(text + "1,1,20,30,10,100\n" * 20, label=["c.*"])


@given(st.permutations(range(6)), st.lists(st.integers(0, 5), min_size=1))
def test_a_remap_is_applied_once(targets, codes):
    Path("map.csv").write_text("source,target,name\n" + "".join(f"{s},{t},class {t}\n" for s, t in enumerate(targets)))
    labels = encode(np.array(codes).astype(str), load_class_map("map.csv"), "codes")
    assert labels.codes.tolist() == [targets[code] for code in codes]


def test_classes_that_the_map_lacks_are_listed_with_counts():
    with pytest.raises(GeoprepError, match=r"lacks: 7 \(2 rows\)"):
        read_text("x,y,c\n1,1,7\n1,1,7\n1,1,111\n", "nmd9", label=["c"])


def test_rows_about_one_image_become_one_sample():
    points = read_text(
        "image,x,y,c\na/1.jpg,1,1,kelp\na/1.jpg,1,1,sand\na/1.jpg,1,1,sand\na/2.jpg,2,2,kelp\n", label=["c"]
    )
    assert (points.ids.tolist(), classes_of(points)) == (["1.jpg", "2.jpg"], ["sand", "kelp"])
