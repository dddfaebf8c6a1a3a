"""What a long job has finished so far, so that `--resume` can go on from there."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.staging import journal_path

_SECONDS_BETWEEN_SAVES = 5.0


def stamps(paths: Iterable[Any]) -> list[Any]:
    """What changes when an input does. Data held in memory is never taken to be the same."""

    def stamp(path: Any) -> Any:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            return time.time_ns()
        status = Path(path).stat() if Path(path).is_file() else None
        return [os.fspath(path), status and status.st_size, status and status.st_mtime_ns]

    return [stamp(path) for path in paths]


class Journal:
    """Arrays saved beside a draft. `job` is all that decides the output: anything with a stable repr, and arrays."""

    def __init__(self, draft: Path, *job: Any) -> None:
        self._path, self._saved_at = journal_path(draft), time.monotonic()
        parts = (part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part, default=repr) for part in job)
        digest = hashlib.sha256()
        for part in parts:
            digest.update(part.encode() if isinstance(part, str) else part)
        self._job = digest.hexdigest()
        self.saved: dict[str, np.ndarray] = {}
        if self._path.exists():
            with np.load(self._path) as arrays:
                self.saved = dict(arrays)
            if self.saved.pop("job") != self._job:
                raise GeoprepError(
                    f"The stopped work on {draft.name} had other inputs or options. Leave out --resume to start again."
                )

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES

    def save(self, arrays: dict[str, Any]) -> None:
        """Call this only when everything that the arrays describe has been written."""
        draft = self._path.with_suffix(".new.npz")
        np.savez(draft, allow_pickle=False, job=self._job, **arrays)
        draft.replace(self._path)
        self._saved_at = time.monotonic()
