import json
import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import geoprep
from geoprep import GeoprepError
from geoprep.survey.columns import Columns
from geoprep.survey.joining import read_survey
from geoprep_cli.app import main
from tests.scenes import NORTH, WEST, write_plane
from tests.surveys import saved

NAN = np.nan


def read(text, *wanted, kind="cover", classes=None, labels=(), **columns):
    tables = [saved(f"t{number}.csv", part) for number, part in enumerate(text.split(" | "))]
    values = read_survey(tables, Columns(label=wanted, kind=kind, **columns), classes, labels).points.labels
    return dict(zip(values.names, values.stored().T.tolist(), strict=True))


def close(**expected):
    return {name: pytest.approx(values, nan_ok=True, abs=1e-6) for name, values in expected.items()}


def survey(first=0, **columns):
    count = len(next(iter(columns.values())))
    return pd.DataFrame({"x": WEST + 20 + 4 * np.arange(first, first + count), "y": NORTH - 20, **columns})


def test_values_stay_as_they_are_and_gaps_are_unknown():
    found = read("x;y;ph;silt 1;1;4,5;NA 2;2;-9999;12% | x,y,PH 3,3,7", "ph", "silt", kind="value")
    assert found == close(ph=[4.5, NAN, 7], silt=[NAN, 12, NAN])
    assert read("x,y,z 1,1,-999 2,2,-1200", "z", kind="value") == close(z=[-999, -1200])
    with pytest.raises(GeoprepError, match="'high' in column 'ph', data row 2"):
        read("x,y,ph 1,1,4 2,2,high", "ph", kind="value")


@pytest.mark.parametrize(
    "rows", ["1,1,25,75 2,2,100,0", "1,1,0.25,0.75 2,2,1,", "1,1,5,15 2,2,7,0", "1,1,25%,75% 2,2,99%,0"]
)
def test_percentages_fractions_and_counts_give_the_same_shares(rows):
    found = read(f"x,y,sand,kelp {rows} 3,3,0,0 4,4,,", "sand", "kelp")
    assert list(found) == ["sand", "kelp"]
    assert found == close(sand=[0.25, 1, NAN, NAN], kelp=[0.75, 0, NAN, NAN])


def test_ground_that_the_columns_leave_out_is_a_share():
    text = "x,y,kelp,turf,sand 1,1,20,10,70 2,2,0,0,100 3,3,60,40,0"
    assert read(text, "kelp") == close(kelp=[0.2, 0, 0.6], rest=[0.8, 1, 0.4])
    assert read(text, "kelp,turf") == close(kelp=[0.2, 0, 0.6], turf=[0.1, 0, 0.4], rest=[0.7, 1, 0])
    assert read("x,y,kelp,n_points 1,1,5,20 2,2,0,10", "kelp") == close(kelp=[0.25, 0], rest=[0.75, 1])
    assert read("x,y,kelp_pct 1,1,5 2,2,", "kelp_pct") == close(kelp_pct=[0.05, NAN], rest=[0.95, NAN])
    with pytest.raises(GeoprepError, match="nothing shows what kelp is a share of"):
        read("x,y,kelp 1,1,5 2,2,9", "kelp")


def test_a_gap_is_no_zero_where_the_row_falls_short():
    text = "x,y,sand,silt,clay 1,1,20,40,40 2,2,50,,10 3,3,50,,50" + " 4,4,10,10,80" * 3
    assert read(text, "sand,silt,clay")["sand"][:3] == pytest.approx([0.2, NAN, 0.5], nan_ok=True)


def test_totals_and_subtotals_are_not_classes():
    counts = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (30, 3)), columns=["c.kelp", "c.rock", "c.sand"])
    sums = {"c.reef": counts["c.kelp"] + counts["c.rock"], "c.all": counts.sum(axis=1)}
    found = read(counts.assign(x=1, y=1, **sums).to_csv(index=False), "c.*")
    assert found == close(**counts.div(counts.sum(axis=1), axis=0).to_dict("list"))
    with pytest.raises(GeoprepError, match=r"'c.total' is the largest in every row"):
        read("x,y,c.kelp,c.sand,c.total 1,1,2,3,20 2,2,1,1,20", "c.*")
    with pytest.raises(GeoprepError, match="-1 in data row 2"):
        read("x,y,kelp,sand 1,1,2,3 2,2,-1,1", "kelp,sand")


def test_a_class_map_merges_and_ignores_columns():
    classes = saved("map.csv", "source,target kelp,Algae turf,Algae sand,Sand blur,")
    found = read("x,y,kelp,turf,sand,blur 1,1,10,20,10,60", "kelp,turf,sand,blur", classes=classes)
    assert found == close(Algae=[0.75], Sand=[0.25])


def test_point_annotations_are_counted_for_each_sample():
    rows = "a.jpg,1,1,kelp a.jpg,1,1,Kelp a.jpg,1,1,kelp a.jpg,1,1,sand a.jpg,1,1, b.jpg,2,2,sand c.jpg,3,3,"
    expected = close(kelp=[0.75, 0, NAN], sand=[0.25, 1, NAN])
    assert read(f"image,x,y,taxon {rows}", "taxon") == expected
    assert read(f"drop,x,y,taxon {rows}".replace(".jpg", ""), "taxon") == expected
    assert read(f"drop,x,y,taxon {rows}".replace(".jpg", ""), "taxon", id=["drop"]) == expected
    labels = [saved("labels.csv", f"image,column,row,taxon {rows}")]
    assert read("image,x,y a.jpg,1,1 b.jpg,2,2 d.jpg,3,3", "taxon", labels=labels) == expected
    with pytest.raises(GeoprepError, match=r"gives no cover. Give it to --label"):
        read("x,y,taxon 1,1,kelp 2,2,sand", "taxon")


def test_the_store_holds_them_and_info_describes_them(capsys):
    write_plane("plane.tif")
    survey(kelp=[1, 0, 0], sand=[3, 2, 0], label=list("abc")).to_csv("t.csv", index=False)
    with pytest.raises(SystemExit, match=r"^0$"):
        main(shlex.split("patches --points t.csv --cover sand kelp plane.tif --size 2 --random 2 -o s.zarr --json"))
    facts = json.loads(capsys.readouterr().out)
    assert (facts["labelled"], facts["shares"], facts["classes"]) == (2, True, {})
    assert facts["values"]["kelp"] == {"count": 2, "min": 0, "mean": 0.125, "max": 0.25}
    stored = xr.open_zarr("s.zarr").sortby("row")["values"]
    assert (stored.dims, stored.dtype, stored.attrs["names"]) == (("sample", "value"), np.float32, ["sand", "kelp"])
    np.testing.assert_array_equal(stored, [[NAN, NAN], [NAN, NAN], [0.75, 0.25], [1, 0], [NAN, NAN]])
    exported = pd.read_parquet(geoprep.export("s.zarr", out="s.parquet")).set_index("id")
    assert exported.loc["0", ["sand", "kelp"]].tolist() == [0.75, 0.25]


def test_appending_matches_values_by_name():
    def cut(points=None, **options):
        return geoprep.patches("plane.tif", points, size=2, out="s.zarr", **options)

    write_plane("plane.tif")
    cut(survey(kelp=[1], sand=[3]), cover=["kelp", "sand"])
    cut(random=1, append=True)
    store = cut(survey(1, Sand=[1], rock=[4]), cover=["rock", "Sand"], append=True)
    assert (store.header.values, store.header.shares) == (["kelp", "sand", "rock"], True)
    np.testing.assert_allclose(store["values"], [[0.25, 0.75, 0], [NAN] * 3, [0, 0.2, 0.8]], rtol=1e-6)
    for option in ("value", "label"):
        with pytest.raises(GeoprepError, match=f"made with --cover, not --{option}"):
            cut(survey(2, kelp=[1]), append=True, **{option: "kelp"})
    with pytest.raises(GeoprepError, match="'rest' would mean two things"):
        cut(survey(2, kelp=[12.5]), cover="kelp", append=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"value": "ph", "label": "ph"}, "only one of --label, --value"),
        ({"value": "ph", "classes": "worldcover"}, "--classes has no use"),
        ({"value": ["ph", "silt"]}, "has a number for silt"),
    ],
)
def test_targets_that_cannot_be_learnt_are_refused(options, message):
    write_plane("plane.tif")
    with pytest.raises(GeoprepError, match=message):
        geoprep.patches("plane.tif", survey(ph=[4.5], silt=[NAN]), size=2, out="s.zarr", **options)
