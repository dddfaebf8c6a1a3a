"""What a long job has finished so far, so that `--resume` can go on from there."""

import hashlib
import json
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.input_versions import InMemory
from geoprep.runtime.outputs.disk import sync
from geoprep.runtime.outputs.workspace import journal_path, scratch_folder

_SECONDS_BETWEEN_SAVES = 5.0


class Journal:
    """Arrays saved beside a draft. `job` is all that decides the output: anything with a stable repr, and arrays."""

    def __init__(self, draft: Path, *job: Any) -> None:
        self._draft, self._job = draft, job
        self._path, self._saved_at = journal_path(draft), time.monotonic()
        self.saved: dict[str, np.ndarray] = {}
        if self._path.exists():
            with np.load(self._path) as arrays:
                self.saved = dict(arrays)
            if self.saved.pop("job") != self._job_digest:
                raise GeoprepError(
                    f"The stopped work on {draft.name} had other inputs or options. Leave out --resume to start again."
                )

    @cached_property
    def _job_digest(self) -> str:
        """A job that ends before its first save never pays for this."""
        digest = hashlib.sha256()
        for part in self._job:
            digest.update(part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part, default=_text).encode())
        return digest.hexdigest()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES

    def save(self, arrays: dict[str, Any]) -> None:
        """Call this only when everything that the arrays describe has been written."""
        new = self._path.with_suffix(".new.npz")
        np.savez(new, allow_pickle=False, job=self._job_digest, **arrays)
        # Unlike a store's chunks, a raster's blocks have no checksums to show what a power cut has lost.
        sync([new, *scratch_folder(self._draft).glob("*.tif")])
        new.replace(self._path)
        self._saved_at = time.monotonic()


def _text(value: Any) -> str:
    return value.digest() if isinstance(value, InMemory) else repr(value)
