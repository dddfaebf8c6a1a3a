"""Chunks as bytes: Blosc-LZ4 and a CRC-32C, both standard Zarr codecs.

Going round zarr's own indexing is several times faster, and makes a missing chunk an error instead of fill values.
"""

from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, blosc

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import is_url

_CHUNK_BYTES = 4 << 20
_LEVEL = 5


def samples_per_chunk(sample_bytes: int, most_samples: int) -> int:
    return max(1, min(_CHUNK_BYTES // sample_bytes, 1024, most_samples))


def codecs(item_bytes: int) -> list[dict[str, Any]]:
    settings = {"cname": "lz4", "clevel": _LEVEL, "shuffle": "shuffle", "typesize": item_bytes, "blocksize": 0}
    return [{"name": "blosc", "configuration": settings}, {"name": "crc32c"}]


def chunk_path(array: Path, index: int, dimensions: int) -> Path:
    return array / ".".join(["c", str(index), *"0" * (dimensions - 1)])


def write_chunk(path: Path, values: np.ndarray) -> bytes:
    """Write one chunk and return its checksum."""
    packed = blosc.compress(
        VLenUTF8().encode(values.astype(object)) if values.dtype.kind == "T" else values, b"lz4", _LEVEL, blosc.SHUFFLE
    )
    checksum = int(google_crc32c.value(packed)).to_bytes(4, "little")
    with path.open("wb") as file:
        file.write(packed)
        file.write(checksum)
    return checksum


def read_chunk(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    try:
        if is_url(path):
            content = path.read_bytes()
            packed, checksum = content[:-4], content[-4:]
        else:
            with path.open("rb") as file:
                packed, checksum = file.read(max(path.stat().st_size - 4, 0)), file.read()
    except FileNotFoundError:
        raise GeoprepError(f"The chunk {path} is missing. Copy the store again, or rebuild it.") from None
    if not packed or google_crc32c.value(packed) != int.from_bytes(checksum, "little"):
        raise GeoprepError(f"The chunk {path} is damaged. Copy the store again, or rebuild it.")
    if dtype.kind == "T":
        return VLenUTF8().decode(blosc.decompress(packed)).astype(dtype)
    values = np.empty(shape, dtype)
    blosc.decompress(packed, values.view(np.uint8))
    return values
