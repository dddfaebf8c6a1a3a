"""A digest of a store's classes and samples, without its split."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np

from geoprep.runtime.workers import Workers
from geoprep.store.array_specs import SPLIT_ARRAYS, in_cutting_order
from geoprep.store.arrays import StoredArray
from geoprep.store.chunks import COLUMN_ROWS
from geoprep.store.schema import Header


def fingerprint(
    header: Header, columns: Mapping[str, np.ndarray], checksums: Mapping[str, bytes], order: Iterable[str] = ()
) -> str:
    """`checksums` are those of the chunks of each array of pixels."""
    names = list(order) or in_cutting_order([*columns, *checksums])
    digest = hashlib.sha256("\0".join(header.classes.names).encode())
    for values in (columns[name] for name in names if name in columns):
        for part in np.split(values, range(COLUMN_ROWS, len(values), COLUMN_ROWS)):
            digest.update("\0".join(part.tolist()).encode() if part.dtype.kind == "T" else part.tobytes())
    digest.update(b"".join(checksums.get(name, b"") for name in names))
    return digest.hexdigest()[:32]


def current_fingerprint(header: Header, arrays: Mapping[str, StoredArray], recorded: str) -> str:
    """From what the arrays hold now, which gives the recorded one unless they have changed."""
    names = sorted(set(arrays) - set(SPLIT_ARRAYS))
    columns = {name: arrays[name].read() for name in names if len(arrays[name].shape) == 1}
    with Workers() as workers:
        checksums = {
            name: b"".join(workers.in_order(arrays[name].checksum, range(arrays[name].chunk_count)))
            for name in names
            if name not in columns
        }
    found = fingerprint(header, columns, checksums)
    # In format 1, a store that was appended to may have been digested in the order of its arrays' names.
    return recorded if found == recorded or fingerprint(header, columns, checksums, names) == recorded else found
