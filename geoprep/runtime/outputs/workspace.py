"""The hidden folder in which an output is built, and the lock on it."""

import contextlib
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import is_url, workspace_for


def hidden_beside(final: Path) -> Path:
    return final.with_name(f".{final.name}.partial")


def journal_path(draft: Path) -> Path:
    return draft.parents[1] / "journal.npz"


def scratch_folder(draft: Path) -> Path:
    """For files that the draft is made from. They last as long as it does."""
    folder = draft.parents[1] / "scratch"
    folder.mkdir(exist_ok=True)
    return folder


@dataclass(frozen=True)
class Workspace:
    final: Path
    folder: Path

    @classmethod
    def of(cls, final: Path) -> Workspace:
        return cls(final, workspace_for(final) if is_url(final) else hidden_beside(final))

    @property
    def draft(self) -> Path:
        return self.folder / "new" / self.final.name

    @property
    def replaced(self) -> Path:
        """Where the old output waits until the new one is whole."""
        return self.folder / "old"

    @property
    def swap_record(self) -> Path:
        """Exists while the new output takes the place of the old."""
        return self.folder / "swap.json"

    @contextlib.contextmanager
    def locked(self, wait: float = 0) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock")
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise GeoprepError(f"Another job is writing {self.final}. Wait for it, or choose another output.") from None
        try:
            yield
        finally:
            lock.release()
            if not any(path.name != "lock" for path in self.folder.glob("*")):
                with contextlib.suppress(OSError):
                    (self.folder / "lock").unlink(missing_ok=True)
                    self.folder.rmdir()

    def clear(self) -> None:
        """The journal goes first, since it speaks for the rest. Nothing goes while a swap is open."""
        if self.swap_record.exists():
            return
        journal = journal_path(self.draft)
        for file in (journal, journal.with_suffix(".new.npz"), self.swap_record.with_suffix(".json.new")):
            file.unlink(missing_ok=True)
        self.discard(self.draft.parent)
        self.discard(self.folder / "scratch")

    def discard(self, folder: Path) -> None:
        """It is renamed first, so that a kill leaves no half of a folder under a name that means something."""
        trash = self.folder / "trash"
        shutil.rmtree(trash, onexc=_unprotect)
        if folder.exists():
            folder.rename(trash)
            shutil.rmtree(trash, onexc=_unprotect)


def _unprotect(remove: Callable[..., Any], path: str, error: BaseException) -> None:
    """Try again in a folder that was read-only."""
    if isinstance(error, PermissionError) and remove.__name__ in ("unlink", "rmdir"):
        with contextlib.suppress(OSError):
            Path(path).parent.chmod(stat.S_IRWXU)
            remove(path)
