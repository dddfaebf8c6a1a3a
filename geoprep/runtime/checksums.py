"""Whether a file is still as it was written."""

import functools
from collections.abc import Iterable
from pathlib import Path

import google_crc32c

from geoprep.runtime.paths import is_url

_READ_BYTES = 1 << 20
_LARGE_BYTES = 64 << 20


def crc_of(parts: Iterable[bytes]) -> str:
    """The size in bytes and the CRC-32C.

    >>> crc_of([b"1234", b"56789"])
    '9:e3069283'
    """
    size = crc = 0
    for part in parts:
        size, crc = size + len(part), google_crc32c.extend(crc, part)
    return f"{size}:{crc:08x}"


def checksum(path: Path) -> str:
    """Of a local file."""
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        return _read_checksum(path)
    return _cached_checksum(path, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


def has_checksum(path: Path, expected: str) -> bool:
    """A large file at a URL is not fetched for this: its size must agree."""
    if not path.is_file():
        return False
    size = path.stat().st_size
    if not expected.startswith(f"{size}:"):
        return False
    if is_url(path):
        return size >= _LARGE_BYTES or crc_of([path.read_bytes()]) == expected
    return checksum(path) == expected


@functools.lru_cache
def _cached_checksum(path: Path, *version: int) -> str:
    """An old output is looked at both before and after the work, but read only once."""
    return _read_checksum(path)


def _read_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return crc_of(iter(lambda: file.read(_READ_BYTES), b""))
