"""`geoprep_models.loader`: a torch DataLoader that hands over whole batches."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError
from geoprep.splits.saved import samples_in
from geoprep.store.reader import Store
from geoprep_models.data.batches import DEFAULT_MEMORY, Batch, Batches


def rank_and_ranks() -> tuple[int, int]:
    distributed = torch.distributed
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def default_arrays(store: Store) -> list[str]:
    return [name for name in store.names if name == "label" or len(store.array(name).shape) > 1]


class _Epochs(IterableDataset[Batch]):
    def __init__(self, batches: Batches) -> None:
        self.batches = batches
        # The epoch, rank and number of ranks. Shared, so that persistent workers see each change.
        self.state = torch.zeros(3, dtype=torch.int64).share_memory_()

    def __len__(self) -> int:
        return self.batches.count(rank_and_ranks()[1])

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        epoch, rank, ranks = self.state.tolist()
        return self.batches.epoch(epoch, rank, max(ranks, 1), *((worker.id, worker.num_workers) if worker else (0, 1)))


def _unchanged(batch: Any) -> Any:
    return batch


class StoreLoader(DataLoader[Batch]):
    """Each pass is a new epoch with a new order."""

    dataset: _Epochs
    epoch = 0

    def __iter__(self) -> Any:
        self.dataset.state[:] = torch.tensor([self.epoch, *rank_and_ranks()])
        self.epoch += 1
        return super().__iter__()


def loader(
    store: PathLike,
    arrays: str | Sequence[str] | None = None,
    split: str | None = "train",
    batch_size: int = 256,
    *,
    fold: int | None = None,
    shuffle: bool = True,
    drop_last: bool = False,
    seed: int = 0,
    memory: int = DEFAULT_MEMORY,
    device: torch.device | str = "cpu",
    **options: Any,
) -> StoreLoader:
    """A DataLoader of dicts of tensors. Each sample comes once an epoch; patches keep NaN where they have no data.

    Args:
        store: The store to read.
        arrays: Names in the store, and "index" for each sample's place in it. By default the label and all pixels.
        split: "train", "validation", "test", or None for all samples.
        batch_size: Samples in a batch.
        fold: On a store with folds, the one that is the test set.
        shuffle: Give each epoch a new order.
        drop_last: Leave out an epoch's last batch if it is short.
        seed: Fixes the orders.
        memory: The most bytes to hold. Samples that fit are read once and shuffled fully.
        device: Where the samples are kept and the batches made.
        options: Passed to DataLoader, such as `num_workers`. The default of none is fastest.

    Returns:
        A loader whose every pass is one epoch.

    Examples:
        >>> next(iter(geoprep_models.loader("reef.zarr", "patch_16", batch_size=4)))["patch_16"].shape
        torch.Size([4, 1, 16, 16])
    """
    opened = Store(store)
    samples = samples_in(opened, split, fold)
    if not len(samples):
        raise GeoprepError(f"{opened.path} has no {split} samples.")
    settings: dict[str, Any] = {"shuffle": shuffle, "drop_last": drop_last, "seed": seed, "memory": memory}
    batches = Batches(opened, as_list(arrays) or default_arrays(opened), samples, batch_size, device=device, **settings)
    return StoreLoader(_Epochs(batches), batch_size=None, **{"collate_fn": _unchanged, **options})
