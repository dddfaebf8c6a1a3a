"""No command loses or changes a file that it did not write."""

import contextlib
import shutil
import sqlite3
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep.synthetic.reef import generate_reef
from tests.scenes import write_plane

STORE_NAMES = ["notes.txt", "x/notes.txt", "figures/a.png", "split.csv"]
MAP_ENDINGS = [
    "_areas.csv",
    "_polygons.gpkg",
    "_entropy.tif",
    "_report.html",
    "_facts.json",
    ".csv",
    ".tif.msk",
    ".qml",
]
TINY = {"steps": 1, "network.width": 4}


def jobs(folder):
    """By name: the output, names that users may have taken in or beside it, and the command."""
    raster, table, store, run = (folder / name for name in ("small.tif", "dives.csv", "s.zarr", "run"))
    in_store, beside_map = [f"o.zarr/{name}" for name in STORE_NAMES], [f"o{ending}" for ending in MAP_ENDINGS]
    beside_layers = ["o.csv", "o.gpx", "o.png", "o.kml", "o.qgz", "o.gpkg-wal"]
    in_folder = ["o/notes.txt", "o/report.html", "o/logs/mine.csv", "o/run.json", "o/SYNTHETIC.txt", "o/a/b.png"]
    return {
        "patches": ("o.zarr", in_store, lambda **o: geoprep.patches(folder / "bathymetry.tif", table, size=4, **o)),
        "tiles": ("o.zarr", in_store, lambda **o: geoprep.tiles(raster, **o)),
        "images": ("o.zarr", in_store, lambda **o: geoprep.images(folder / "mars", size=8, **o)),
        "align": ("o.tif", beside_map, lambda **o: geoprep.align(raster, res=4, **o)),
        "terrain": ("o.tif", beside_map, lambda **o: geoprep.terrain(raster, **o)),
        "predict": (
            "o.tif",
            beside_map,
            lambda **o: geoprep_models.predict(run, raster, extrapolate=True, report=False, **o),
        ),
        "plan": ("o.gpkg", beside_layers, lambda **o: geoprep.plan(raster, budget=0.1, **o)),
        "sample": ("o.gpkg", beside_layers, lambda **o: geoprep.sample(folder / "truth.tif", count=30, **o)),
        "export": ("o.gpkg", beside_layers, lambda **o: geoprep.export(store, **o)),
        "report": ("o.html", ["o.css", "o_files/a.png"], lambda **o: geoprep.report(run, **o)),
        "assess": ("o.html", ["o.json"], lambda **o: geoprep.assess(folder / "truth.tif", table, label="habitat", **o)),
        "embed": ("o.npz", ["o.npy", "o.csv"], lambda **o: geoprep_models.embed(run, store, **o)),
        "suggest": ("o.csv", beside_layers[1:], lambda **o: geoprep_models.suggest(run, count=2, **o)),
        "defisheye": ("o", in_folder, lambda **o: geoprep.defisheye(folder / "mars/images", lens="equalarea", **o)),
        "train": ("o", in_folder, lambda **o: geoprep_models.train("simclr", store, set=TINY, **o)),
    }


@pytest.fixture(scope="module")
def folder(inputs, tmp_path_factory):
    copy = Path(shutil.copytree(inputs, tmp_path_factory.mktemp("strangers") / "inputs"))
    with rasterio.open(copy / "bathymetry.tif") as file:
        write_plane(copy / "small.tif", (60, 60), file.transform, lambda x, y: np.sin(x / 9) - 30, crs=file.crs)
    reef = generate_reef(size=300, dives=3, spacing=16, seed=3)
    table = reef.dives.assign(habitat=reef.dives["habitat"].mask(reef.dives.index % 9 == 0))
    store = geoprep.patches(
        copy / "bathymetry.tif", table, label="habitat", size=8, out=copy / "s.zarr", overwrite=True
    )
    shutil.rmtree(copy / "run")
    geoprep_models.train("simclr", store, set=TINY, out=copy / "run")
    return copy


@pytest.mark.parametrize("name", jobs(Path()))
def test_strangers_in_and_beside_an_output_keep_their_bytes(name, folder, no_reports):
    out, names, command = jobs(folder)[name]
    Path("first").mkdir()
    command(out=f"first/{out}")
    outcomes = set()

    def attempt(strangers, earlier, overwrite):
        with contextlib.chdir(tempfile.mkdtemp(dir=".")):
            if earlier:
                shutil.copytree("../first", ".", dirs_exist_ok=True)
            for stranger in map(Path, strangers):
                stranger.parent.mkdir(parents=True, exist_ok=True)
                stranger.write_text(f"my {stranger}")
            try:
                command(out=out, overwrite=overwrite)
                outcomes.add("written")
            except GeoprepError:
                outcomes.add("refused")
            for stranger in strangers:  # a mask is put aside, so that it does not apply to the new raster
                places = Path().glob("o.tif.msk*") if stranger.endswith(".msk") else [Path(stranger)]
                assert f"my {stranger}" in [place.read_text() for place in places]

    attempt(names[:1] if "/" in names[0] else ["other.txt"], earlier=True, overwrite=True)
    attempt(names, earlier=True, overwrite=False)
    settings(max_examples=6)(
        given(st.sets(st.sampled_from(names), min_size=1), st.booleans(), st.booleans())(attempt)
    )()
    assert outcomes == {"written", "refused"}


def test_append_keeps_notes_and_attributes(folder):
    table = pd.read_csv(folder / "dives.csv")
    geoprep.patches(folder / "bathymetry.tif", table[::2], size=4, out="s.zarr")
    zarr.open_group("s.zarr").attrs["cruise"] = "IN2027"
    Path("s.zarr/notes.txt").write_text("mine")
    store = geoprep.patches(folder / "bathymetry.tif", table[1::2], size=4, out="s.zarr", append=True)
    assert len(store) > len(table) / 2 + 1 and Path("s.zarr/notes.txt").read_text() == "mine"
    assert zarr.open_group("s.zarr").attrs["cruise"] == "IN2027"


def test_an_exclamation_mark_is_part_of_a_name(folder):
    Path("dive.gpkg").write_text("mine")
    geoprep.export(folder / "s.zarr", out="new!dive.gpkg")
    again = geoprep.patches(folder / "bathymetry.tif", "new!dive.gpkg:points", size=8, out="again.zarr")
    assert Path("dive.gpkg").read_text() == "mine" and len(again) == len(geoprep.open_store(folder / "s.zarr"))


def test_side_files_are_checked_where_a_link_leads(folder):
    Path("survey").mkdir()
    Path("survey/dive.csv").write_text("mine")
    Path("link.gpkg").symlink_to("survey/dive.gpkg")
    with pytest.raises(GeoprepError, match=r"dive\.csv"):
        geoprep.plan(folder / "small.tif", budget=0.1, out="link.gpkg", overwrite=True)


def test_what_an_input_was_made_from_is_an_input_too(folder):
    rasterio.shutil.copy(shutil.copy(folder / "small.tif", "m.tif"), "m.vrt", driver="VRT")
    store = geoprep.patches(folder / "bathymetry.tif", shutil.copy(folder / "dives.csv", "d.csv"), size=8, out="s.zarr")
    with pytest.raises(GeoprepError, match="would replace the input"):
        geoprep.terrain("m.vrt", out="m.tif", overwrite=True)
    with pytest.raises(GeoprepError, match="would replace the input"):
        geoprep_models.suggest(folder / "run", store, count=2, out="d.csv", overwrite=True)


def test_a_geopackage_with_other_layers_is_never_replaced(folder):
    geoprep.export(folder / "s.zarr", out="o.gpkg")
    geopandas.read_file("o.gpkg", layer="points").to_file("o.gpkg", layer="wrecks")
    with pytest.raises(GeoprepError, match=r"other layers \(wrecks\)"):
        geoprep.export(folder / "s.zarr", out="o.gpkg", overwrite=True)
    with contextlib.closing(sqlite3.connect("o.gpkg")) as database:
        assert database.execute("SELECT count(*) FROM wrecks").fetchone()[0]


def test_a_folder_is_no_demo_for_the_name_of_one_file():
    Path("thesis").mkdir()
    Path("thesis/SYNTHETIC.txt").write_text("my notes on synthetic data")
    with pytest.raises(GeoprepError, match="never replaced"):
        geoprep_models.demo(out="thesis", overwrite=True)


def test_a_stale_mask_hides_nothing_of_the_new_raster(folder):
    geoprep.align(folder / "small.tif", out="o.tif")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(write_plane("t.tif", (60, 60)), "r+") as file:
        file.write_mask(np.zeros((60, 60), bool))
    Path("t.tif.msk").rename("o.tif.msk")
    with rasterio.open(geoprep.align(folder / "small.tif", out="o.tif", overwrite=True)) as file:
        assert file.read_masks(1).all()
