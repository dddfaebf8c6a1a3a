"""Stores that users have changed with xarray or zarr. Expected values are those that xarray was given."""

import collections
import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import geopandas
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from zarr.codecs import ZstdCodec

import geoprep
import geoprep_models
from geoprep import GeoprepError
from geoprep.runtime.workers import Workers
from geoprep.splits.saved import Split, samples_in
from geoprep.splits.splitting import split_for_training
from geoprep.store.writer import StoreWriter

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore:Consolidated metadata")


@pytest.fixture(scope="module")
def original(reef_folder, tmp_path_factory):
    files = reef_folder / "bathymetry.tif", reef_folder / "dives.csv"
    store = geoprep.patches(*files, label="habitat", size=(4, 8), out=tmp_path_factory.mktemp("edits") / "s.zarr")
    geoprep.split(store, folds=3)
    return store


@pytest.fixture
def data(original):
    return original.to_xarray().load()


def saved(data, name="s.zarr", **options):
    data.to_zarr(name, **options)
    return geoprep.open_store(name)


def assert_holds(store, data):
    assert geoprep.info(store, check=True)["samples"] == data.sizes["sample"]
    for name, values in data.items():
        assert store[name].dtype == values.dtype and store[name].flags.c_contiguous
        assert_array_equal(store[name], values)
    assert_array_equal(store.array("patch_8").read([9, 2, 2]), data["patch_8"][[9, 2, 2]])


def encoded(**encoding):
    return lambda data: saved(data.drop_encoding(), encoding={"patch_8": encoding})


LAYOUTS = {
    "copied": saved,
    "rechunked": encoded(chunks=(200, 1, 3, 5)),
    "transposed": lambda data: saved(data.drop_encoding().transpose("x_8", "band", "y_8", ...)),
    "zstd": encoded(compressors=ZstdCodec(level=3)),
    "uncompressed": encoded(compressors=None),
    "sharded": encoded(chunks=(50, 1, 8, 8), shards=(200, 1, 8, 8)),
    "version 2": lambda data: saved(data.drop_encoding(), zarr_format=2),
    "unconsolidated": lambda data: saved(data, consolidated=False),
    "unconsolidated version 2": lambda data: saved(data.drop_encoding(), zarr_format=2, consolidated=False),
    "wider types": lambda data: saved(
        data.assign({name: data[name].astype(float) for name in ("patch_8", "label", "split")}).drop_encoding()
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_shuffled_subset_in_any_layout_is_read_and_split(data, original, layout):
    subset = data.isel(sample=np.random.default_rng(0).permutation(len(original))[:400])
    store = LAYOUTS[layout](subset)
    assert_holds(store, subset)
    assert store.fingerprint not in ("", original.fingerprint)
    assert_array_equal(samples_in(store, "test", fold=1), np.flatnonzero(subset["fold"] == 1))
    parts = geoprep.split(store, by="random", test=0.3)["parts"]
    reopened = xr.open_zarr("s.zarr", chunks=None, consolidated="unconsolidated" not in layout)
    assert "fold" not in reopened and "fold" not in store
    assert (reopened["split"] == 2).sum() == parts["test"]["samples"] == len(samples_in(store, "test")) > 0


@pytest.mark.parametrize("layout", ["copied"])
def test_a_subset_is_exported_reported_and_appended_to(data, original, reef_folder, layout):
    subset = data.isel(sample=slice(0, None, 2))
    store = LAYOUTS[layout](subset)
    assert geopandas.read_parquet(geoprep.export(store, out="s.parquet"))["id"].tolist() == subset["id"].values.tolist()
    assert "no record of dropped rows" in geoprep.report(store, out="s.html").read_text("utf-8")
    files = reef_folder / "bathymetry.tif", reef_folder / "dives.csv"
    whole = geoprep.patches(*files, label="habitat", size=(4, 8), out="s.zarr", append=True)
    order = np.r_[0 : len(original) : 2, 1 : len(original) : 2]
    assert_holds(whole, data[["id", "label", "patch_4", "patch_8"]].isel(sample=order))
    assert_array_equal(xr.open_zarr("s.zarr", chunks=None)["label"], data["label"][order])
    assert not list(Path("s.zarr").rglob(".z*"))


@pytest.mark.parametrize("version", [2, 3])
def test_packed_and_masked_values_are_decoded(data, version):
    data["patch_8"][3, 0, 1] = np.nan
    data["label"] = data["label"].where(data["label"] != 1)
    encoding = {
        "patch_8": {"dtype": "int16", "scale_factor": 0.01, "add_offset": -20.0, "_FillValue": -9999},
        "patch_4": {"_FillValue": -9999.0},
    }
    data["patch_4"][5] = np.nan
    store = saved(data.drop_encoding(), encoding=encoding, zarr_format=version)
    assert_allclose(store["patch_8"], data["patch_8"], atol=0.0051)
    assert_array_equal(store["patch_4"], data["patch_4"])
    assert_array_equal(store["label"], data["label"].fillna(-1))


@pytest.mark.parametrize("whole", [False, True])
def test_a_variable_added_in_place_changes_nothing_else(data, original, whole):
    shutil.copytree(original.path, "s.zarr")
    added = xr.Dataset({"turbidity": ("sample", np.arange(len(original)) / 2), "tide": ("hour", [1, 2]), "gain": 3})
    store = saved(data.assign(added) if whole else added, mode="a")
    assert_holds(store, data.assign(turbidity=added["turbidity"]))
    assert (store.names, store.added_names) == (original.names, ["tide", "turbidity"])
    assert store.fingerprint == original.fingerprint and store.header.notes == original.header.notes
    assert Split.read(store).digest() == Split.read(original).digest()


def test_chunks_that_zarr_leaves_out_are_not_damage(data, original):
    shutil.copytree(original.path, "s.zarr")
    data["group"][:], data["label"][:] = "", 0
    store = saved(data, mode="a")
    assert not (store.path / "group/c.0").exists()
    assert_holds(store, data)


@pytest.mark.parametrize("name", ["label", "patch_8"])
def test_an_edit_in_place_changes_the_fingerprint(original, name):
    assert geoprep.open_store(shutil.copytree(original.path, "s.zarr")).fingerprint == original.header.fingerprint
    array = zarr.open_array(f"s.zarr/{name}")
    array[7] = -1 if name == "label" else 0
    assert geoprep.info("s.zarr", check=True)["fingerprint"] != original.header.fingerprint


def test_stores_of_format_1_have_the_fingerprint_that_their_runs_recorded():
    store = geoprep.open_store(Path(__file__).parents[2] / "formats/1/store")
    assert store.fingerprint == store.header.fingerprint == "1aec5e22a2328e809abadc713297eb60"


def test_variables_may_be_left_out(data):
    store = saved(data[["patch_4", "x", "y", "split"]])
    assert store.header.footprint == 4 and (store["label"] == -1).all() and store["id"][:2].tolist() == ["0", "1"]
    assert Split.read(store).settings.folds is None


def test_joined_stores_must_be_split_again_if_their_roles_touch(data):
    halves = [data.isel(sample=slice(start, None, 2)) for start in (0, 1)]
    joined = xr.concat(halves, "sample")
    assert_holds(saved(joined, "agreeing.zarr"), joined)
    assert_array_equal(Split.read(geoprep.open_store("agreeing.zarr")).roles, joined["split"])
    other = saved(halves[1], "other.zarr")
    geoprep.split(other, by="random", folds=3)
    saved(halves[0])
    store = saved(other.to_xarray(), append_dim="sample")
    assert_array_equal(store["patch_8"], joined["patch_8"])
    with pytest.raises(GeoprepError, match=r"no longer holds.*geoprep split"):
        samples_in(store, "train")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.drop_vars("x"), "no array 'x'"),
        (lambda data: data.drop_attrs(), "lost its attribute"),
        (lambda data: data.isel(band=0), "dimensions"),
        (lambda data: data.isel(band=[0, 0]), r"header describes \(1, 4, 4\)"),
        (lambda data: data.isel(x_8=slice(2, 6)), r"header describes \(1, 8, 8\)"),
        (lambda data: data.isel(sample=[]), "no samples"),
        (lambda data: data.assign(label=data["label"] + 40), "holds 40.*--append.*new class"),
        (lambda data: data.assign(label=data["label"] / 2), "must fit int16"),
        (lambda data: data.assign(label=data["id"]), "must hold numbers"),
    ],
)
def test_a_copy_that_cannot_be_read_rightly_is_refused(data, change, message):
    change(data).drop_encoding().to_zarr("s.zarr")
    with pytest.raises(GeoprepError, match=message):
        geoprep.info("s.zarr", check=True)


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        *(("copied", name) for name in ("id", "x", "label", "split", "patch_8")),
        *((layout, "patch_8") for layout in ("zstd", "sharded", "version 2")),
        ("version 2", "label"),
    ],
)
def test_check_finds_cut_and_lost_chunks_in_any_layout(data, layout, name):
    store = LAYOUTS[layout](data)
    chunk = next(file for file in (store.path / name).rglob("*") if file.is_file() and file.name[0].isdigit())
    chunk.write_bytes(chunk.read_bytes()[:-9])
    with pytest.raises(GeoprepError, match=f"{name} at sample.* is damaged"):
        geoprep.info(store, check=True)
    chunk.unlink()
    with pytest.raises(GeoprepError, match=f"{name}.* is missing"):
        geoprep.info(store, check=True)


@pytest.mark.parametrize("samples_in_a_chunk", [1, 200])
def test_a_piece_of_a_few_samples_may_be_blank_but_that_of_many_was_lost(data, samples_in_a_chunk):
    data = data.isel(sample=slice(0, samples_in_a_chunk * 10))
    data["patch_8"][:samples_in_a_chunk, :, :4] = np.nan
    store = encoded(chunks=(samples_in_a_chunk, 1, 4, 8))(data)
    assert not (store.path / "patch_8/c/0/0/0/0").exists()
    if samples_in_a_chunk == 1:
        assert_holds(store, data)
        (store.path / "patch_8/c/0/0/1/0").unlink()
    with pytest.raises(GeoprepError, match=r"patch_8.* is missing.*write_empty_chunks=True"):
        geoprep.info(store, check=True)
    data.drop_encoding().to_zarr(
        "whole.zarr", write_empty_chunks=True, encoding={"patch_8": {"chunks": (200, 1, 4, 8)}}
    )
    assert_holds(geoprep.open_store("whole.zarr"), data)


def test_a_variable_that_is_only_named_as_an_array_of_geoprep_stays_the_users(data):
    added = {"photo": data["id"], "values": data["x"], "mask": data["patch_4"].isel(band=0) > -30}
    store = saved(data.assign(added))
    assert store.added_names == sorted(added) and not any(name in store for name in added)
    assert_holds(store, data.assign(added))


def test_a_store_with_other_classes_that_xarray_appended_is_refused(data):
    saved(data)
    header = data.attrs["geoprep"]
    other = data.assign_attrs(geoprep=header | {"classes": header["classes"][1:], "fingerprint": "another"})
    with pytest.raises(GeoprepError, match="joins stores that differ in their classes"):
        saved(other, append_dim="sample")


def test_arrays_with_several_entries_a_sample_are_written_read_and_checked(original):
    random, count = np.random.default_rng(0), len(original)
    tables = {"values": random.random((count, 2), "float32"), "context": random.random((count, 87), "float32")}
    tables["values"][:600] = np.nan
    with Workers() as workers:
        writer = StoreWriter(Path("made.zarr"), count, workers)
        writer.append({"patch_4": original["patch_4"]})
        columns = {name: original[name] for name in ("id", "x", "y")} | tables
        writer.finish(replace(original.header, values=["kelp", "sand"]), columns, original.dropped_rows)
    made = geoprep.open_store("made.zarr")
    assert (made.pixel_names, made.added_names, made.edited) == (["patch_4"], [], False)
    data = made.to_xarray().drop_encoding()
    for store in (made, saved(data.transpose())):
        assert geoprep.info(store, check=True)["checked"]
        assert all(np.array_equal(store[name], tables[name], equal_nan=True) for name in tables)
    assert saved(data.drop_vars("values"), "without.zarr").header.values == []
    with pytest.raises(GeoprepError, match=r"header describes \(2,\)"):
        saved(data.isel(value=[1]), "one.zarr")


def test_a_subset_trains_on_its_own_roles_or_on_new_ones_if_it_lost_a_fold(data):
    keep = data["y"] != data["y"][0]
    assert_array_equal(split_for_training(saved(data.isel(sample=keep), "most.zarr")).fold, data["fold"][keep])
    subset = data.isel(sample=data["fold"] != 1)
    store = saved(subset)
    run = geoprep_models.train("habitat", store, set={"steps": 0}, out="run")
    assert run.store().path.resolve() == store.path.resolve()
    assert_array_equal(store["fold"], subset["fold"])
    split = split_for_training(store)
    assert set(split.fold) == {0, 1, 2}
    places = np.column_stack([subset["x"], subset["y"]]) / store.header.cell_size
    for roles in split.each_fold(store):
        assert np.abs(places[roles == 0][:, None] - places[roles == 2]).max(axis=2).min() >= 9  # cells
    saved(subset.isel(sample=slice(None, None, -1)), mode="w")
    with pytest.raises(GeoprepError, match="has moved or changed"):
        run.store()


def test_a_lost_array_and_a_resized_one_are_refused(original):
    shutil.copytree(original.path, "s.zarr")
    zarr.open_array("s.zarr/label").resize((5,))
    with pytest.raises(GeoprepError, match=r"differ in their number of samples.*label 5"):
        geoprep.open_store("s.zarr")
    shutil.rmtree("s.zarr/label")
    with pytest.raises(GeoprepError, match="'label' is missing"):
        geoprep.open_store("s.zarr")


def test_metadata_is_read_once_until_the_store_changes(original):
    shutil.copytree(original.path, "s.zarr")
    with mock.patch.object(Path, "read_bytes", autospec=True, side_effect=Path.read_bytes) as reads:
        store = geoprep.open_store("s.zarr")
        assert store.summary() and store.fingerprint and len(samples_in(store, "test", 1)) and not store.damage()
    counts = collections.Counter(call.args[0] for call in reads.call_args_list)
    assert counts == dict.fromkeys(Path("s.zarr").rglob("zarr.json"), 1)
    geoprep.split("s.zarr", by="random", test=0.4)
    assert "fold" not in store and Split.read(store).settings.test == 0.4
