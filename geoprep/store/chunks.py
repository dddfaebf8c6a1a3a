"""Chunks as bytes: Blosc-LZ4 and a CRC-32C, both standard Zarr codecs.

Going round zarr's own indexing is several times faster, and makes a missing chunk an error instead of fill values.
"""

from pathlib import Path
from typing import Any, Self

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, blosc

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import is_url, read_range

_CHUNK_BYTES = 4 << 20
_LEVEL = 5
COLUMN_ROWS = 1 << 18
REMEDY = "Copy the store again, or rebuild it."
REMEDY_FOR_COPIES = f"{REMEDY} zarr leaves out blank chunks unless it is given write_empty_chunks=True."


class ChunkError(GeoprepError):
    fault: str

    @classmethod
    def of(cls, chunk: object, state: str, remedy: str = REMEDY) -> Self:
        fault = f"The chunk {chunk} is {state}"
        error = cls(f"{fault}. {remedy}")
        error.fault = fault
        return error


def samples_per_chunk(sample_bytes: int, most_samples: int) -> int:
    return max(1, min(_CHUNK_BYTES // sample_bytes, 1024, most_samples))


def codecs(item_bytes: int) -> list[dict[str, Any]]:
    settings = {"cname": "lz4", "clevel": _LEVEL, "shuffle": "shuffle", "typesize": item_bytes, "blocksize": 0}
    return [{"name": "blosc", "configuration": settings}, {"name": "crc32c"}]


def chunk_path(array: Path, index: int, dimensions: int) -> Path:
    return array / ".".join(["c", str(index), *"0" * (dimensions - 1)])


def packed(values: np.ndarray) -> tuple[bytes, bytes]:
    """A chunk's content and its checksum."""
    content = blosc.compress(
        VLenUTF8().encode(values.astype(object)) if values.dtype.kind == "T" else values, b"lz4", _LEVEL, blosc.SHUFFLE
    )
    return content, int(google_crc32c.value(content)).to_bytes(4, "little")


def write_chunk(path: Path, values: np.ndarray) -> bytes:
    """Write one chunk and return its checksum."""
    content, checksum = packed(values)
    with path.open("wb") as file:
        file.write(content)
        file.write(checksum)
    return checksum


def stored_checksum(path: Path) -> bytes:
    return read_range(path, -4)


def read_chunk(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    if is_url(path):
        whole = path.read_bytes()
        content, checksum = whole[:-4], whole[-4:]
    else:
        with path.open("rb") as file:
            content, checksum = file.read(max(path.stat().st_size - 4, 0)), file.read()
    if not content or google_crc32c.value(content) != int.from_bytes(checksum, "little"):
        raise ChunkError.of(path, "damaged")
    if dtype.kind == "T":
        return VLenUTF8().decode(blosc.decompress(content)).astype(dtype)
    values = np.empty(shape, dtype)
    if int.from_bytes(content[4:8], "little") != values.nbytes:  # as Blosc records it; the chunk is another array's
        raise ChunkError.of(path, "damaged")
    blosc.decompress(content, values.view(np.uint8))
    return values
