"""An array of a store, read by whole samples; and the quick way to do so in geoprep's own layout."""

import abc
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, override

import google_crc32c
import numpy as np

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.workers import Workers
from geoprep.store import chunks


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredArray(abc.ABC):
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    rows: int  # samples in a chunk
    fill: Any = None  # what zarr reads where a chunk is missing
    attributes: dict[str, Any] = field(default_factory=dict)
    codes: Collection[int] | None = None  # the only values that it may hold
    # zarr leaves out a chunk that holds only the fill value. For all samples or for each: whether it may have.
    may_be_blank: bool | np.ndarray = False

    @property
    def sample_bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape[1:])

    @property
    def chunk_count(self) -> int:
        return math.ceil(self.shape[0] / self.rows)

    def chunk(self, index: int) -> np.ndarray:
        """The samples from `index * rows` on."""
        values = self._decoded(index)
        if self.codes is not None and not (known := np.isin(values, list(self.codes))).all():
            raise GeoprepError(
                f"{self.path} holds {listing(np.unique(values[~known]), 8)}, and its codes are {listing(self.codes)}. "
                "Each store numbers its own classes, so add samples with --append, which matches them by name. "
                "A new class needs an entry under `classes` in the store's attribute `geoprep`."
            )
        return values

    def read(self, samples: np.ndarray | None = None) -> np.ndarray:
        """Any samples in any order, decoding each chunk once."""
        wanted = np.arange(self.shape[0]) if samples is None else np.asarray(samples, np.int64)
        out = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        order = np.argsort(wanted, kind="stable")
        indices, starts = np.unique(wanted[order] // self.rows, return_index=True)

        def fill(index: int, places: np.ndarray) -> None:
            if samples is None:
                out[self._span(index)] = self.chunk(index)
            else:
                out[places] = self.chunk(index)[wanted[places] - index * self.rows]

        with Workers() as workers:
            list((workers.map if len(indices) > 1 else map)(fill, indices.tolist(), np.split(order, starts[1:])))
        return out

    def checksum(self, index: int) -> bytes:
        """Of a chunk of pixels."""
        return int(google_crc32c.value(self.chunk(index).tobytes())).to_bytes(4, "little")

    @abc.abstractmethod
    def _decoded(self, index: int) -> np.ndarray: ...

    def _span(self, index: int) -> slice:
        return slice(index * self.rows, min((index + 1) * self.rows, self.shape[0]))

    def _blanks_allowed(self, index: int) -> np.ndarray:
        return np.broadcast_to(self.may_be_blank, self.shape[:1])[self._span(index)]


@dataclass(frozen=True, kw_only=True, eq=False)
class NativeArray(StoredArray):
    """In geoprep's own layout."""

    @override
    def checksum(self, index: int) -> bytes:
        """As the writer took it, without reading the chunk."""
        try:
            return chunks.stored_checksum(self._file(index))
        except FileNotFoundError:
            return chunks.packed(self._blank(index))[1]

    @override
    def _decoded(self, index: int) -> np.ndarray:
        try:
            values = chunks.read_chunk(self._file(index), (self.rows, *self.shape[1:]), self.dtype)
        except FileNotFoundError:
            values = self._blank(index)
        return values[: self.shape[0] - index * self.rows]

    def _file(self, index: int) -> Path:
        return chunks.chunk_path(self.path, index, len(self.shape))

    def _blank(self, index: int) -> np.ndarray:
        if not self._blanks_allowed(index).all():
            raise chunks.ChunkError.of(self._file(index), "missing") from None
        return np.full((self.rows, *self.shape[1:]), self.fill, self.dtype)


@dataclass(frozen=True, kw_only=True, eq=False)
class AbsentColumn(StoredArray):
    """Stands in for a column that was left out of a copy."""

    values: np.ndarray

    @override
    def _decoded(self, index: int) -> np.ndarray:
        return self.values[self._span(index)].astype(self.dtype)
