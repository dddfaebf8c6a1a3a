"""Workbooks, GIS files and angles. The plane's height under a sample shows where it was placed."""

import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geoprep
from geoprep import GeoprepError
from geoprep.survey.angles import parse_angle
from geoprep.survey.columns import Columns
from geoprep.survey.joining import read_survey
from tests.scenes import NORTH, UTM, WEST, write_plane
from tests.surveys import classes_of


def dive(first, habitat, column="habitat"):
    return pd.DataFrame({"x": [first, first + 1], "y": 5, column: habitat})


def workbook(**sheets):
    with pd.ExcelWriter("t.xlsx") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return "t.xlsx"


def read(*sources, **columns):
    return read_survey(sources, Columns(**columns)).points


def shapes(*habitats):
    places = geopandas.points_from_xy(range(len(habitats)), [5] * len(habitats))
    return geopandas.GeoDataFrame({"habitat": habitats}, geometry=places, crs=UTM)


def test_every_sheet_with_the_columns_is_read_and_is_a_group():
    notes = pd.DataFrame({"column": ["x", "habitat"], "meaning": ["Easting", "What was seen"]})
    second = dive(3, "sand")[["habitat", "y", "x"]].rename(columns={"x": "Easting"})
    book = workbook(notes=notes, one=dive(1, "kelp"), empty=pd.DataFrame(), two=second)
    points = read(book, label=["habitat"])
    assert points.positions.x.tolist() == [1, 2, 3, 4] and classes_of(points) == ["kelp", "kelp", "sand", "sand"]
    assert points.groups.tolist() == ["one", "one", "two", "two"]
    assert read("t.xlsx:Two").positions.x.tolist() == [3, 4]
    with pytest.raises(GeoprepError, match=r"no sheet or layer 'three'.*one, empty, two"):
        read("t.xlsx:three")


def test_sheets_that_may_or_may_not_belong_are_refused():
    workbook(one=dive(1, "kelp"), two=dive(3, "sand", "seabed"))
    with pytest.raises(GeoprepError, match=r"t.xlsx:two has the columns of t.xlsx:one except 'habitat'"):
        read("t.xlsx", label=["habitat"])
    assert classes_of(read("t.xlsx", label=["habitat", "seabed"])) == ["kelp", "kelp", "sand", "sand"]
    workbook(one=dive(1, "kelp"), all=pd.concat([dive(1, "kelp"), dive(3, "sand")]))
    with pytest.raises(GeoprepError, match=r"t.xlsx:all repeats rows of t.xlsx:one"):
        read("t.xlsx")


@pytest.mark.parametrize(("name", "driver"), [("t.gpkg", "GPKG"), ("t.gdb", "OpenFileGDB")])
def test_the_layer_whose_geometry_fits_is_read(name, driver):
    area = geopandas.GeoDataFrame(
        {"class": ["reef"]}, geometry=[shapely.box(WEST, NORTH - 8, WEST + 6, NORTH)], crs=UTM
    )
    area.to_file(name, layer="area", driver=driver)
    shapes("kelp", "sand").to_file(name, layer="drops", driver=driver)
    assert classes_of(read(name, label=["habitat"])) == ["kelp", "sand"]
    store = geoprep.tiles(write_plane("r.tif", (8, 8)), name, size=8, min_valid=0, out="s.zarr")
    assert (store["mask"] == 0).sum() == 12
    shapes("mud").to_file(name, layer="grabs", driver=driver)
    with pytest.raises(GeoprepError, match=f"several layers.*{name}:drops"):
        read(name, label=["habitat"])
    assert classes_of(read(f"{name}:grabs", label=["habitat"])) == ["mud"]


@pytest.mark.parametrize("name", ["new!dive.gpkg", "new;dive.gpkg", "old!dive/dive.gpkg"])
def test_the_very_file_that_was_named_is_read(name):
    shapes("kelp").to_file("dive.gpkg")
    Path(name).parent.mkdir(exist_ok=True)
    Path("dive.gpkg").rename(name)
    shapes("sand").to_file("dive.gpkg")
    assert classes_of(read(name, label=["habitat"])) == ["kelp"]


def test_gpx_and_kml():
    fixes = '<{0} lat="45" lon="3"/><{0} lat="45" lon="4"/>'
    gpx = '<gpx version="1.1" creator="" xmlns="http://www.topografix.com/GPX/1/1">{}</gpx>'
    Path("marks.gpx").write_text(gpx.format(fixes.format("wpt")))
    Path("track.gpx").write_text(gpx.format(f"<trk><trkseg>{fixes.format('trkpt')}</trkseg></trk>"))
    line = "<Placemark><LineString><coordinates>0,0 1,1</coordinates></LineString></Placemark>"
    folder = (
        "<Folder><name>day{0}</name><Placemark><Point><coordinates>{0},45</coordinates></Point></Placemark>{1}</Folder>"
    )
    folders = folder.format(3, line) + folder.format(4, "")
    Path("t.kml").write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>')
    with zipfile.ZipFile("t.kmz", "w") as archive:
        archive.write("t.kml", "doc.kml")
    for name in ("marks.gpx", "track.gpx", "t.kml", "t.kmz"):
        positions = read(name).positions
        assert (positions.x.tolist(), positions.y.tolist()) == ([3, 4], [45, 45])
    assert read("t.kml", group="folder").groups.tolist() == ["day3", "day4"]


@pytest.mark.parametrize(
    "text",
    [
        "lat,lon\n33°30.75'S,115°06'E",
        "lat,lon\n-33 30.75,115 06.0",
        "lat;lon\nS 33° 30,75';E 115° 06,0'",
        'lat,lon\n"33°30\'45""S","115°06\'00""E"',
        "lat,lon\n33.5125S,115.1E",
        "lat,ns,lon,ew\n3330.750,S,11506.000,E",
        "lat_deg,lat_min,lon_deg,lon_min\n-33,30.75,115,6",
    ],
)
def test_angles_as_people_write_them(text):
    Path("t.csv").write_text(text, encoding="utf-8")
    positions = read("t.csv").positions
    np.testing.assert_allclose([positions.x[0], positions.y[0]], [115.1, -33.5125], rtol=1e-12)


@given(st.integers(0, 89), st.integers(0, 59), st.integers(0, 599), st.sampled_from(["-{}", "{} S", "S{}"]))
def test_a_southern_angle_is_negative_as_a_whole(degrees, minutes, tenths, form):
    text = form.format(f"{degrees}°{minutes:02}'{tenths / 10}\"")
    assert parse_angle(text, "latitude") == pytest.approx(-(degrees * 36000 + minutes * 600 + tenths) / 36000)
