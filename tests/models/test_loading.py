import pickle
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import geoprep
import geoprep_models
from geoprep.store import chunks
from geoprep_models.data.batches import Batches
from tests.scenes import write_plane


@pytest.fixture(scope="module")
def many_chunks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chunks")
    return geoprep.patches(write_plane(folder / "r.tif", (300, 300)), random=20_000, size=4, out=folder / "s.zarr")


def indices(batches):
    return torch.cat([batch["index"] for batch in batches]).numpy()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2, "multiprocessing_context": "fork"},
        {"num_workers": 2, "multiprocessing_context": "spawn", "persistent_workers": True},
    ],
    ids=["no workers", "fork", "spawn"],
)
def test_each_sample_comes_once_an_epoch_in_a_new_order_from_a_store_larger_than_memory(many_chunks, options):
    loader = geoprep_models.loader(many_chunks, ["patch_4", "id", "index"], None, 300, memory=400_000, **options)
    first, second = list(loader), list(loader)
    order = indices(first)
    assert len(first) == len(loader) and sorted(order) == sorted(indices(second)) == list(range(20_000))
    assert (order != indices(second)).mean() > 0.9
    np.testing.assert_array_equal(torch.cat([batch["patch_4"] for batch in first]), many_chunks["patch_4"][order])
    assert [name for batch in first for name in batch["id"]] == many_chunks["id"][order].tolist()


def test_streamed_batches_mix_many_chunks_and_decode_each_about_once(many_chunks):
    loader = geoprep_models.loader(many_chunks, ["patch_4", "index"], None, memory=64 * 1024 * 16)
    with mock.patch.object(chunks, "read_chunk", wraps=chunks.read_chunk) as reads:
        batches = list(loader)
    assert np.median([len(np.unique(batch["index"] // 1024)) for batch in batches]) >= 8
    assert reads.call_count <= 20 + 3


@pytest.mark.parametrize("memory", [1 << 30, 200_000])
def test_ranks_get_disjoint_samples_and_equal_numbers_of_batches(many_chunks, memory):
    batches = Batches(many_chunks, ["patch_4", "index"], np.arange(19_999), 256, memory=memory)
    ranks = [list(batches.epoch(0, rank, 3)) for rank in range(3)]
    assert len({len(rank) for rank in ranks}) == 1
    assert len(np.unique(np.concatenate([indices(rank) for rank in ranks]))) == 19_998


def test_splits_and_types(reef_store):
    batches = list(geoprep_models.loader(reef_store, ["patch_16", "label", "index"], split="test"))
    assert sorted(indices(batches)) == np.flatnonzero(reef_store["split"] == 2).tolist()
    assert (batches[0]["patch_16"].dtype, batches[0]["label"].dtype) == (torch.float32, torch.int64)


def test_the_map_style_dataset_decodes_each_chunk_once(many_chunks):
    dataset = pickle.loads(pickle.dumps(geoprep_models.Dataset(many_chunks, ["patch_4", "index"])))
    with mock.patch.object(chunks, "read_chunk", wraps=chunks.read_chunk) as reads:
        batch = next(iter(DataLoader(dataset, 2000, shuffle=True)))
    assert reads.call_count == 20
    np.testing.assert_array_equal(batch["patch_4"], many_chunks["patch_4"][batch["index"]])
