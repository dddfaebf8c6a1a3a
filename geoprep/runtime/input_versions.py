"""What changes when an input does, so that stopped work never goes on with other data."""

import contextlib
import hashlib
import os
import stat
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from geoprep.runtime.errors import redacted
from geoprep.runtime.outputs.inputs import is_location, named, with_parts
from geoprep.runtime.paths import is_url, reaching, remote_version

_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class InMemory:
    """An input that has no file."""

    value: Any

    def digest(self) -> str:
        """Of its contents. An array that is not loaded cannot be told from a changed one, so it never agrees."""
        value = self.value
        if hasattr(value, "dims") and isinstance(value.variable._data, np.ndarray):  # a DataArray
            coordinates = {name: (axis.values.tolist(), axis.attrs) for name, axis in value.coords.items()}
            facts = value.name, value.dims, value.dtype, value.attrs, value.encoding, coordinates
            return _digest(facts, value.values)
        if hasattr(value, "columns"):  # a DataFrame
            from pandas.util import hash_pandas_object

            table = value.to_wkb() if hasattr(value, "to_wkb") else value
            layout = list(value.columns), str(getattr(value, "crs", None))
            return _digest(layout, hash_pandas_object(table.astype(str)).to_numpy())
        return repr(value) if isinstance(value, int | float | None) else uuid.uuid4().hex


def _digest(facts: object, values: np.ndarray) -> str:
    digest = hashlib.sha256(repr(facts).encode())
    digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def versions(inputs: Iterable[Any]) -> list[Any]:
    """Of each input, and of the files that are read with it, such as a VRT's sources."""
    inputs = list(inputs)
    files = with_parts(named(inputs))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        remote = list(threads.map(_remote, filter(is_url, files)))
    local = [_local(file) for file in files if not is_url(file)]
    return [remote, local, [InMemory(value) for value in inputs if not is_location(value)]]


def _remote(url: str) -> list[Any]:
    """Without its signature, which differs each time."""
    with reaching(url):
        return [redacted(url), remote_version(url)]


def _local(path: str) -> list[Any]:
    with contextlib.suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        if stat.S_ISREG(status.st_mode):
            return [path, status.st_size, status.st_mtime_ns]
    return [path]
