import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geoprep
from geoprep import GeoprepError
from geoprep.splits.layout import Layout
from geoprep.splits.lines import survey_lines
from geoprep.splits.saved import Split
from geoprep.splits.splitting import ensure_split
from tests.scenes import NORTH, WEST, write_plane


def assert_apart(store, roles, width):
    x, y = store["x"], store["y"]
    touching = (np.abs(x - x[:, None]) <= width) & (np.abs(y - y[:, None]) <= width)
    kept = roles >= 0
    assert not (touching & (roles != roles[:, None]) & kept & kept[:, None]).any()


@pytest.fixture
def store(reef_store):
    return geoprep.open_store(shutil.copytree(reef_store.path, "copy.zarr"))


@settings(max_examples=8)
@given(
    st.integers(0, 1000),
    st.sampled_from(["block", "line", "group"]),
    st.sampled_from([None, 3]),
    st.sampled_from([0, 9]),
)
def test_footprints_never_touch_where_dives_cross(seed, by, folds, buffer):
    random = np.random.default_rng(seed)
    ends = random.uniform(30, 970, (12, 2, 2))
    places = np.concatenate([np.linspace(start, end, 40) for start, end in ends])
    table = pd.DataFrame({"x": WEST + places[:, 0], "y": NORTH - places[:, 1], "dive": np.repeat(range(12), 40)})
    table["c"] = random.integers(3, size=len(table))
    options = {"label": "c", "random": 100, "size": 4, "scale": 3, "out": "s.zarr", "overwrite": True}
    store = geoprep.patches(write_plane("r.tif", (500, 500)), table, **options)
    geoprep.split(store, by=by, folds=folds, buffer=buffer, seed=seed)
    for roles in Split.read(store).each_fold(store):
        assert_apart(store, roles, 4 * 3 * 2 + buffer)
        assert (roles == 0).sum() > 100 and (roles == 2).sum() > 30


def test_blocks_are_balanced_over_classes(store):
    labels, roles = store["label"], store["split"]
    assert np.mean(roles[labels >= 0] == 2) == pytest.approx(0.2, abs=0.05)
    for label in np.flatnonzero(np.bincount(labels[labels >= 0]) > 60):
        assert 0.08 < np.mean(roles[labels == label] == 2) < 0.35


def test_every_labelled_sample_is_tested_in_exactly_one_fold(store):
    geoprep.split(store, folds=4)
    tested = sum(roles == 2 for roles in Split.read(store).each_fold(store))
    assert (tested[store["label"] >= 0] == 1).all()


def test_groups_stay_whole(store):
    geoprep.split(store, by="group", test=0.25, validation=0)
    for dive in set(store["group"].tolist()) - {""}:
        assert len(set(store["split"][store["group"] == dive]) - {-1}) == 1


def test_random_splits_have_no_buffer_and_follow_the_seed(store):
    results = []
    for seed in (0, 0, 1):
        geoprep.split(store, by="random", test=0.3, seed=seed)
        results.append(store["split"])
    assert results[0].min() == 0 and np.mean(results[0] == 2) == pytest.approx(0.3, abs=0.01)
    assert (results[0] == results[1]).all() and (results[0] != results[2]).any()


def test_splitting_again_rewrites_only_split_and_fold(store):
    def others():
        return {
            path: path.read_bytes() for path in store.path.glob("*/**/*.*") if path.parent.name not in ("split", "fold")
        }

    before = others()
    geoprep.split(store, folds=3)
    assert "fold" in store.to_xarray()
    geoprep.split(store)
    assert "fold" not in store.to_xarray() and others() == before


def test_a_track_is_cut_at_its_turns():
    leg = np.arange(50.0)
    places = np.vstack([np.c_[leg, 0 * leg], np.c_[0 * leg + 50, leg], np.c_[50 - leg, 0 * leg + 50]])
    layout = Layout(places, np.array([8.0, 8.0]), np.ones(150, bool))
    assert survey_lines(layout, np.zeros(150, int), np.arange(150)).tolist() == [0] * 50 + [1] * 50 + [2] * 50


def test_one_tight_cluster_has_no_sound_split():
    table = pd.DataFrame({"x": WEST + 100 + np.arange(40.0), "y": NORTH - 100, "c": ["a", "b"] * 20})
    store = geoprep.patches(write_plane("r.tif"), table, label="c", out="s.zarr")
    with pytest.raises(GeoprepError, match=r"no sound split.*smaller --size"):
        geoprep.split(store)
    assert not Path("s.zarr/split").exists()


def test_jobs_that_start_together_make_one_default_split(store):
    shutil.rmtree(store.path / "split")
    with ThreadPoolExecutor(3) as pool:
        seeds = list(pool.map(lambda seed: ensure_split(store, seed) or Split.read(store).settings.seed, range(3)))
    assert len(set(seeds)) == 1
