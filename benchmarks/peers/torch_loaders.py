"""Shuffled batches of 256 from torch's own DataLoader, or from a tensor."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler

BATCH = 256


class Samples(Dataset[torch.Tensor]):
    """A .npy file as a memory map, or a Zarr array. Each worker opens it for itself."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @functools.cached_property
    def array(self) -> Any:
        if self.path.suffix == ".npy":
            return np.asarray(np.load(self.path, mmap_mode="c"))
        import zarr

        return zarr.open_array(self.path)

    def __getitem__(self, index: int | list[int]) -> torch.Tensor:
        return torch.from_numpy(self.array[index])


def loader(dataset: Dataset[Any], sampler: Any, batch: int | None, workers: int, **options: Any) -> DataLoader[Any]:
    """Workers stay between epochs, so only the first try pays for starting them."""
    return DataLoader(dataset, batch, sampler=sampler, num_workers=workers, persistent_workers=workers > 0, **options)


def by_item(path: Path, count: int, workers: int) -> DataLoader[torch.Tensor]:
    return loader(Samples(path), RandomSampler(range(count)), BATCH, workers, pin_memory=torch.cuda.is_available())


def by_batch(path: Path, count: int) -> DataLoader[torch.Tensor]:
    return loader(Samples(path), BatchSampler(RandomSampler(range(count)), BATCH, drop_last=False), None, 0)


class FromTensor:
    """Every sample is in the device's memory."""

    def __init__(self, samples: torch.Tensor) -> None:
        self.samples = samples

    def __iter__(self) -> Iterator[torch.Tensor]:
        order = torch.randperm(len(self.samples), device=self.samples.device)
        return (self.samples.index_select(0, batch) for batch in order.split(BATCH))
