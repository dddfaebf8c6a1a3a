"""Arrays that other programs wrote, read through zarr and given geoprep's order of dimensions and types."""

import asyncio
import base64
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, override

import numpy as np
import zarr
import zarr.abc.store
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import MemoryStore, StorePath, WrapperStore

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.paths import read_range
from geoprep.runtime.zarr_nodes import dimension_names
from geoprep.store import chunks
from geoprep.store.array_specs import SAMPLE, ArraySpec
from geoprep.store.arrays import StoredArray
from geoprep.store.schema import TEXT

_MOST_CHUNK_BYTES = 64 << 20
_MOST_SAMPLES_WITH_ONE_GAP = 32  # more neighbours than this are not all blank in the same place by chance


@dataclass(frozen=True, kw_only=True, eq=False)
class ZarrArray(StoredArray):
    metadata: dict[str, Any]
    axes: tuple[int, ...]  # where each of its dimensions lies on disk
    spec: ArraySpec | None
    samples_on_disk: int  # in a chunk, which may be more than `rows`

    @classmethod
    def at(cls, path: Path, metadata: dict[str, Any], spec: ArraySpec | None) -> Self:
        """Without a spec, the array is a user's own, and keeps its type."""
        try:
            stored = _opened(_ChunkFiles(path), metadata)
        except (KeyError, TypeError, ValueError) as error:
            raise GeoprepError(f"zarr cannot open {path} ({error}). Write it with a standard codec.") from None
        axes = _axes(path, metadata, spec)
        if spec and spec.dtype != TEXT and stored.dtype.kind not in "biuf":
            raise GeoprepError(f"{path} must hold numbers. If it is a variable of your own, give it another name.")
        shape, chunk = (tuple(sides[axis] for axis in axes) for sides in (stored.shape, stored.chunks))
        array = cls(
            path=path,
            shape=shape,
            dtype=_dtype(stored.dtype, metadata["attributes"], spec),
            rows=chunk[0],
            fill=stored.fill_value,
            attributes=metadata["attributes"],
            metadata=metadata,
            axes=axes,
            spec=spec,
            samples_on_disk=chunk[0],
        )
        return replace(array, rows=max(1, min(array.rows, _MOST_CHUNK_BYTES // max(array.sample_bytes, 1))))

    @override
    def _decoded(self, index: int) -> np.ndarray:
        files = _ChunkFiles(self.path)
        stored = _opened(files, self.metadata)
        selection = tuple(self._span(index) if axis == self.axes[0] else slice(None) for axis in range(stored.ndim))
        try:
            values = np.asarray(stored[selection]).transpose(self.axes)
        except GeoprepError, PermissionError, MemoryError:
            raise
        except Exception as error:  # each codec has its own
            raise chunks.ChunkError.of(f"of {self.path} at sample {index * self.rows}", "damaged") from error
        if files.missing and not self._may_be_gaps(index, values):
            raise chunks.ChunkError.of(min(files.missing), "missing", chunks.REMEDY_FOR_COPIES)
        if self.dtype.kind in "biuf":
            return self._converted(values, self._missing_values())
        return np.ascontiguousarray(values, self.dtype)

    def _may_be_gaps(self, index: int, values: np.ndarray) -> bool:
        """Whether zarr may have left chunks out because they were blank. A copy that was cut short lacks them too."""
        allowed = self._blanks_allowed(index)
        if allowed.all():
            return True
        if values.ndim == 1 or self.fill is None:
            return False
        blank = ((values == self.fill) | (values != values)).reshape(len(values), -1).all(axis=1)
        return not (blank & ~allowed).any() and self.samples_on_disk <= _MOST_SAMPLES_WITH_ONE_GAP

    def _missing_values(self) -> list[Any]:
        """As xarray records them. In Zarr 2 it uses the fill value, but zarr's default of 0 is a real value."""
        given = [self.attributes.get("_FillValue"), self.attributes.get("missing_value")]
        if isinstance(given[0], str):
            given[0] = struct.unpack("<d", base64.b64decode(given[0]))[0]
        if self.metadata["zarr_format"] == 2 and self.fill:
            given.append(self.fill)
        return [value for value in given if value is not None and not np.isnan(value).all()]

    def _converted(self, stored: np.ndarray, missing_values: list[Any]) -> np.ndarray:
        values = stored
        if _is_packed(self.attributes):
            values = stored * np.float64(self.attributes.get("scale_factor", 1)) + self.attributes.get("add_offset", 0)
        missing = np.isin(stored, np.array(missing_values, stored.dtype))
        if self.dtype.kind == "f":
            return np.ascontiguousarray(np.where(missing, np.nan, values), self.dtype)
        if self.spec and stored.dtype != self.dtype:
            values = np.where(missing | np.isnan(values), np.int64(self.spec.unknown), values)
        with np.errstate(invalid="ignore"):
            converted = np.ascontiguousarray(values, self.dtype)
        if (lost := converted != values).any():
            raise GeoprepError(f"{self.path} holds {values[lost][0]}, and its values must fit {self.dtype}.")
        return converted


def _is_packed(attributes: dict[str, Any]) -> bool:
    return "scale_factor" in attributes or "add_offset" in attributes


def _dtype(stored: np.dtype, attributes: dict[str, Any], spec: ArraySpec | None) -> np.dtype:
    if spec is None:
        return np.dtype(TEXT if stored.kind in "OSUT" else np.float64 if _is_packed(attributes) else stored)
    is_picture = "y_image" in spec.dimensions and stored == np.uint8 and not _is_packed(attributes)
    return stored if is_picture else np.dtype(spec.dtype)


def _axes(path: Path, metadata: dict[str, Any], spec: ArraySpec | None) -> tuple[int, ...]:
    count = len(metadata["shape"])
    named = dimension_names(metadata)
    if spec is None:
        return tuple(sorted(range(count), key=lambda axis: named[axis : axis + 1] != [SAMPLE]))
    if not named and count == len(spec.dimensions):
        return tuple(range(count))
    if set(named) != set(spec.dimensions):
        raise GeoprepError(
            f"{path} has the dimensions ({listing(named) or count}), and needs ({listing(spec.dimensions)}) in any "
            "order. Keep their names, and select with a list or a slice, which keeps a dimension."
        )
    return tuple(named.index(name) for name in spec.dimensions)


def _opened(files: _ChunkFiles, metadata: dict[str, Any]) -> zarr.Array[Any]:
    return zarr.Array.from_dict(StorePath(files), metadata)


class _ChunkFiles(WrapperStore[MemoryStore]):
    """Gives zarr an array's files through geoprep's paths, which tell a failing server from a missing chunk."""

    _supports_sync_io = False

    def __init__(self, folder: Path) -> None:
        super().__init__(MemoryStore(read_only=True))
        self._folder = folder
        self.missing: list[str] = []

    @override
    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer | None:
        try:
            content = await asyncio.to_thread(read_range, self._folder / key, *_bounds(byte_range))
        except FileNotFoundError:
            self.missing.append(str(self._folder / key))
            return None
        return prototype.buffer.from_bytes(content)

    get_ranges = zarr.abc.store.Store.get_ranges  # type: ignore[assignment]


def _bounds(request: ByteRequest | None) -> tuple[int, int | None]:
    match request:
        case RangeByteRequest(start, end):
            return start, end
        case OffsetByteRequest(offset):
            return offset, None
        case SuffixByteRequest(suffix):
            return -suffix, None
    return 0, None
