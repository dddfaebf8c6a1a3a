"""Shuffled batches, from memory when the samples fit and from a buffer of whole chunks when they do not."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from geoprep.runtime.errors import require_range
from geoprep.runtime.workers import Workers
from geoprep.store.reader import Store

type Batch = dict[str, Any]
INDEX = "index"  # each sample's place in the store; ask for it like an array
PARTNER = "partner/"  # before an array's name: that array, but of each sample's partner
DEFAULT_MEMORY = 2 << 30


def as_tensor(name: str, values: np.ndarray) -> Any:
    """Labels become int64, as losses need. Text stays an array of strings."""
    if values.dtype.kind == "T":
        return values.astype(object)
    return torch.from_numpy(values.astype(np.int64) if name == "label" else values)


class Batches:
    """Some samples of a store. An epoch's order depends only on the seed and the epoch."""

    def __init__(
        self,
        store: Store,
        arrays: Sequence[str],
        samples: np.ndarray,
        batch_size: int,
        *,
        partners: np.ndarray | None = None,
        shuffle: bool = True,
        drop_last: bool = False,
        seed: int = 0,
        memory: int = DEFAULT_MEMORY,
        device: torch.device | str = "cpu",
    ) -> None:
        require_range("batch_size", batch_size, 1, 1 << 24)
        self.names, self.samples, self.batch_size = list(arrays), samples, batch_size
        self._shuffle, self._drop_last, self._seed = shuffle, drop_last, seed
        self._device = torch.device(device)
        self._partners = samples if partners is None else partners
        stored = {name: store.array(name.removeprefix(PARTNER)) for name in arrays if name != INDEX}
        self._large = {name: array for name, array in stored.items() if len(array.shape) > 1}
        self._small = {
            name: as_tensor(name, array.read(samples)) for name, array in stored.items() if name not in self._large
        }
        self._small[INDEX] = torch.from_numpy(samples)
        self._sample_bytes = max(1, sum(array.sample_bytes for array in self._large.values()))
        if self._device.type == "cuda":
            memory = max(memory, min(torch.cuda.mem_get_info(self._device)[0] // 2, 4 * memory))
        self._capacity = max(memory // self._sample_bytes, 2 * batch_size)
        self._resident: Batch | None = None

    def count(self, ranks: int = 1) -> int:
        """Batches that each rank takes in an epoch."""
        share = len(self.samples) // ranks
        return share // self.batch_size if self._drop_last else math.ceil(share / self.batch_size)

    def epoch(self, epoch: int, rank: int = 0, ranks: int = 1, worker: int = 0, workers: int = 1) -> Iterator[Batch]:
        """Ranks get disjoint, equal shares. Workers share out a rank's batches."""
        random = np.random.default_rng([self._seed, epoch])
        fits = len(self.samples) <= self._capacity // workers
        order = np.arange(len(self.samples))
        if self._shuffle:
            order = random.permutation(order) if fits else self._by_chunk(random)
        share = len(order) // ranks
        first, last = (self.count(ranks) * part // workers * self.batch_size for part in (worker, worker + 1))
        order = order[rank * share : (rank + 1) * share][first:last]
        if fits:
            if self._resident is None:
                self._resident = self._moved(self._load(np.arange(len(self.samples))))
            yield from self._serve(self._resident, order)
            return
        # One buffer is served while the next is decoded, so each gets half of the memory.
        step = max(self._capacity // workers // 2 // self.batch_size, 1) * self.batch_size
        pieces = [order[start : start + step] for start in range(0, len(order), step)]
        with Workers(1) as background:
            coming = background.submit(self._load, pieces[0]) if pieces else None
            for number, piece in enumerate(pieces):
                assert coming is not None
                buffer = self._moved(coming.result())
                coming = background.submit(self._load, pieces[number + 1]) if number + 1 < len(pieces) else None
                yield from self._serve(
                    buffer, random.permutation(len(piece)) if self._shuffle else np.arange(len(piece))
                )

    def _by_chunk(self, random: np.random.Generator) -> np.ndarray:
        """Chunks in a random order, so that each buffer holds distant places and decodes few chunks twice."""
        chunk = self.samples // max(array.rows for array in self._large.values())
        return np.argsort(random.permutation(chunk.max() + 1)[chunk], kind="stable")

    def _load(self, places: np.ndarray) -> Batch:
        loaded = {
            name: as_tensor(name, array.read((self._partners if name.startswith(PARTNER) else self.samples)[places]))
            for name, array in self._large.items()
        }
        loaded |= {name: values[places] for name, values in self._small.items()}
        return {name: loaded[name] for name in self.names}

    def _moved(self, arrays: Batch) -> Batch:
        """Only the thread that takes the batches touches the device."""
        return {name: values.to(self._device) if torch.is_tensor(values) else values for name, values in arrays.items()}

    def _serve(self, arrays: Batch, order: np.ndarray) -> Iterator[Batch]:
        on_device = torch.from_numpy(order).to(self._device)
        for start in range(0, len(order), self.batch_size):
            span = slice(start, start + self.batch_size)
            yield {
                name: values.index_select(0, on_device[span])
                if torch.is_tensor(values)
                else values[order[span]].tolist()
                for name, values in arrays.items()
            }


def in_order(
    store: Store, arrays: Sequence[str], samples: np.ndarray, device: torch.device | str = "cpu"
) -> Iterator[Batch]:
    """Batches for inference, of a size that suits the arrays."""
    cells = sum(
        math.prod(store.array(name).shape[-2:]) for name in arrays if name != INDEX and len(store.array(name).shape) > 2
    )
    size = int(np.clip((1 << 19) // max(cells, 1), 1, 512))
    return Batches(store, arrays, samples, size, shuffle=False, memory=256 << 20, device=device).epoch(0)
