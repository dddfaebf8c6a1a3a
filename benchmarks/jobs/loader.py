"""One shuffled epoch of 32 x 32 patches in batches of 256."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zarr
from torch.utils.data import DataLoader, Dataset, Subset

import geoprep_models
from benchmarks import scenes
from benchmarks.harness import Row, best_time

COUNT = 100_000


class PerItem(Dataset[torch.Tensor]):
    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return self.array.shape[0]

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.from_numpy(np.array(self.array[index]))


def _drain(batches: Iterable[Any]) -> None:
    for _ in batches:
        pass


def run(work: Path) -> Iterator[Row]:
    store = scenes.patch_store(work, COUNT)
    patches = zarr.open_array(store / "patch_32")[:]
    np.save(work / "patches.npy", patches)
    small_chunks = zarr.create_array(work / "items.zarr", data=patches[:2000], chunks=(1, 1, 32, 32), overwrite=True)
    memory_map = DataLoader(PerItem(np.load(work / "patches.npy", mmap_mode="r")), 256, shuffle=True)
    mapped = best_time(lambda: _drain(memory_map))
    items = DataLoader(Subset(PerItem(small_chunks), range(2000)), 256, shuffle=True)
    per_item = best_time(lambda: _drain(items)) * COUNT / 2000
    for name, memory in (("held in memory", 2 << 30), ("streamed through 128 MB", 128 << 20)):
        loader = geoprep_models.loader(store, ["patch_32", "index"], split=None, memory=memory)
        batch = next(iter(loader))
        np.testing.assert_array_equal(batch["patch_32"], patches[batch["index"]])
        seconds = best_time(lambda loader=loader: _drain(loader))
        yield Row(f"Loader, {name}", seconds, "DataLoader over a memory map", mapped, 2, COUNT)
        yield Row(f"Loader, {name}", seconds, "Zarr, one chunk an item", per_item, 200, COUNT)
