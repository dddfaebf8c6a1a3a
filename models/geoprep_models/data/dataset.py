"""A map-style Dataset, for people who bring their own DataLoader or sampler."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from geoprep.runtime.arguments import PathLike, as_list
from geoprep.splits.saved import samples_in
from geoprep.store.reader import Store
from geoprep_models.data.batches import DEFAULT_MEMORY, INDEX, Batch, as_tensor
from geoprep_models.data.loading import default_arrays


class Dataset(torch.utils.data.Dataset[Batch]):
    """One dict of tensors a sample. Decoded chunks are kept, up to `memory` bytes in each process.

    For shuffled reading of a store much larger than that, `geoprep_models.loader` is far faster.
    """

    def __init__(
        self,
        store: PathLike,
        arrays: str | Sequence[str] | None = None,
        split: str | None = None,
        *,
        fold: int | None = None,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        opened = Store(store)
        self.samples = samples_in(opened, split, fold)
        self._names = as_list(arrays) or default_arrays(opened)
        self._arrays = {name: opened.array(name) for name in self._names if name != INDEX}
        self._memory, self._held = memory, 0
        self._chunks: OrderedDict[tuple[str, int], Any] = OrderedDict()

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, place: int) -> Batch:
        sample = int(self.samples[place])
        return {name: sample if name == INDEX else self._value(name, sample) for name in self._names}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_chunks": OrderedDict(), "_held": 0}

    def _value(self, name: str, sample: int) -> Any:
        array = self._arrays[name]
        key = (name, sample // array.rows)
        if key not in self._chunks:
            while self._chunks and self._held >= self._memory:
                self._held -= self._chunks.popitem(last=False)[1].nbytes
            self._chunks[key] = array.chunk(key[1])
            self._held += self._chunks[key].nbytes
        self._chunks.move_to_end(key)
        row = sample % array.rows
        return as_tensor(name, np.array(self._chunks[key][row : row + 1]))[0]
