"""One shuffled epoch of 32 x 32 patches in batches of 256, delivered to the device."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
import zarr

import geoprep
import geoprep_models
from benchmarks import scenes
from benchmarks.device import DEVICE, NAME, ON_GPU, race
from benchmarks.harness import Row, sized
from benchmarks.peers.torch_loaders import FromTensor, by_batch, by_item

COUNT, ZARR_COUNT, STREAMED_MB = sized((100_000, 1024, 128), quick=(8000, 64, 16))
WORKERS = 8 if ON_GPU else 2
type Batches = Iterable[torch.Tensor | dict[str, torch.Tensor]]


def run(inputs: Path, work: Path) -> Iterator[Row]:
    store = scenes.patch_store(inputs, COUNT)
    patches, flat, chunked = geoprep.open_store(store)["patch_32"], work / "patches.npy", work / "items.zarr"
    np.save(flat, patches)
    zarr.create_array(chunked, data=patches[:ZARR_COUNT], chunks=(1, 1, 32, 32))
    loader = functools.partial(geoprep_models.loader, store, "patch_32", split=None, device=DEVICE)
    loaders = [
        loader(memory=2 << 30),
        loader(memory=STREAMED_MB << 20),
        FromTensor(torch.from_numpy(patches).to(DEVICE)),
        by_batch(flat, COUNT),
        by_item(flat, COUNT, workers=0),
        by_item(flat, COUNT, WORKERS),
    ]
    zarr_loader = by_item(chunked, ZARR_COUNT, WORKERS)
    for batches in loaders:
        _check_epoch(batches, patches)
    _check_epoch(zarr_loader, patches[:ZARR_COUNT])
    held, streamed, indexed, batched, alone, in_workers, from_zarr = race(
        *(functools.partial(_drain, batches) for batches in (*loaders, zarr_loader))
    )
    job = f"Loader, held in memory, {NAME}"
    yield Row(job, held, "A tensor in memory, indexed", indexed, 2, COUNT)
    yield Row(job, held, "Memory map, an item at a time", min(alone, in_workers), 2, COUNT)
    job = f"Loader, streamed through {STREAMED_MB} MB, {NAME}"
    yield Row(job, streamed, "Memory map, a batch at a time", batched, 2, COUNT)
    yield Row(job, streamed, "Memory map, an item at a time", min(alone, in_workers), 2, COUNT)
    yield Row(job, streamed, f"Zarr, a chunk an item, from {ZARR_COUNT:,}", from_zarr * COUNT / ZARR_COUNT, 200, COUNT)


def _on_device(batches: Batches) -> Iterator[torch.Tensor]:
    for batch in batches:
        yield (batch["patch_32"] if isinstance(batch, dict) else batch).to(DEVICE, non_blocking=True)


def _drain(batches: Batches) -> None:
    for _ in _on_device(batches):
        pass


def _check_epoch(batches: Batches, patches: np.ndarray) -> None:
    """Every patch comes once, in another order."""
    corners = torch.cat([batch[:, 0, 0, 0].clone() for batch in _on_device(batches)]).cpu().numpy()
    np.testing.assert_array_equal(np.sort(corners), np.sort(patches[:, 0, 0, 0]))
    assert np.mean(corners == patches[:, 0, 0, 0]) < 0.5
