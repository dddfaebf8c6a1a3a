"""Listing a folder, and what only some file systems can do: exchanging two folders, linking a file, and syncing."""

import contextlib
import ctypes
import os
import shutil
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from geoprep.runtime.paths import is_url

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_SYNCING_THREADS = 16  # the disk commits the files of concurrent requests together


def names_in(folder: Any) -> list[str]:
    """Every file and link below a folder, and every empty folder with a slash at its end. Links are not followed."""
    if is_url(folder):
        root = folder.path.rstrip("/") + "/"
        return sorted(key.removeprefix(root) for key in folder.fs.find(root) if key.startswith(root) and key != root)
    names = []
    for parent, folders, files in folder.walk(on_error=_raise_unless_absent):
        prefix = "" if parent == folder else f"{parent.relative_to(folder).as_posix()}/"
        names += [prefix + name for name in files]
        if prefix and not folders and not files:
            names.append(prefix)
    return sorted(names)


def _raise_unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def is_taken(path: Path) -> bool:
    """Whether something has this name, if only a broken link."""
    return path.exists() if is_url(path) else os.path.lexists(path)


def exchange(first: Path, second: Path) -> bool:
    """Give each of two folders the other's name in one step. False where that cannot be done."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return rename is not None and rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0


def duplicate(source: Path, target: Path) -> None:
    """A second name for the same file if possible, since that takes no time or room; else a copy."""
    if is_url(source):
        target.write_bytes(source.read_bytes())
    elif source.is_symlink():
        target.symlink_to(source.readlink(), target_is_directory=source.is_dir())
    else:
        try:
            target.hardlink_to(source)
        except OSError:
            shutil.copy2(source, target)


def sync(paths: Iterable[Path]) -> None:
    """Return when these files, and their names, are on the disk."""
    files = set(paths)
    with ThreadPoolExecutor(_SYNCING_THREADS) as threads:
        list(threads.map(_sync_file, files))
        list(threads.map(_sync_folder, {path.parent for path in files}))


def _sync_file(path: Path) -> None:
    if path.is_file() and os.access(path, os.W_OK if os.name == "nt" else os.R_OK):
        with path.open("r+b" if os.name == "nt" else "rb") as file:  # Windows syncs only what is open for writing
            os.fsync(file.fileno())


def _sync_folder(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
