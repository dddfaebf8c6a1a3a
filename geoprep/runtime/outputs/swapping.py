"""A finished draft takes the place of the old output on a local disk.

A swap is recorded before it starts, and one rename completes it. Whatever stops it earlier is undone: at once after an
error, and by the next command after a kill. In between, the output's main file is absent, and never beside the other
version's files.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.json_files import read_json, write_json
from geoprep.runtime.outputs import disk
from geoprep.runtime.outputs.workspace import Workspace, journal_path


def swap_folder(workspace: Workspace, foreign: Sequence[str]) -> None:
    """Users' files (`foreign`) are put in the new folder before it moves, so that they are never out of place."""
    draft, final = workspace.draft, workspace.final
    if not final.exists():
        with _recorded(workspace, {"carried": []}, durable=False):
            draft.rename(final)
        return
    with _recorded(workspace, {"carried": foreign, "inode": draft.stat().st_ino}, durable=True):
        _carry(foreign, final, draft)
        disk.sync(draft / name for name in foreign if not (draft / name).is_symlink())
        if not disk.exchange(draft, final):
            final.rename(workspace.replaced)
            draft.rename(final)


def swap_files(workspace: Workspace, old: Sequence[str]) -> None:
    """Everything beside the draft goes beside the final file, and the files named in `old` go away."""
    source, target, main = workspace.draft.parent, workspace.final.parent, workspace.final.name
    arriving = [name for name in disk.names_in(source) if name != main]
    leaving = [name for name in old if name != main]
    if (leaving or arriving) and main in old:
        leaving.insert(0, main)
    if old:
        disk.sync(source / name for name in (*arriving, main))
    record = {"leaving": leaving, "arriving": {name: _stamp(source / name) for name in arriving}}
    with _recorded(workspace, record, durable=bool(old)):
        for name in leaving:
            _move(target / name, workspace.replaced / name)
        for name in (*arriving, main):
            _move(source / name, target / name)


def finish_or_undo(workspace: Workspace) -> None:
    """Close a swap that is open: tidy up after it if the new output is in place, or else put the old one back."""
    draft, final = workspace.draft, workspace.final
    if not workspace.swap_record.exists():
        if workspace.replaced.exists() and not final.exists():  # left by a version that kept no record
            workspace.replaced.rename(final)
        workspace.discard(workspace.replaced)
        return
    record = read_json(workspace.swap_record)
    if not draft.exists() or _was_exchanged(workspace, record):
        journal_path(draft).unlink(missing_ok=True)
        workspace.discard(draft.parent)
    elif "carried" in record:
        _undo_folder(workspace, record["carried"])
    else:
        _undo_files(workspace, record["leaving"], record["arriving"])
    workspace.discard(workspace.replaced)
    for name in (*record.get("leaving", ()), *record.get("arriving", ())):
        _prune(final.parent, name)
    workspace.swap_record.unlink()
    if not draft.exists():
        workspace.clear()


def _was_exchanged(workspace: Workspace, record: dict[str, Any]) -> bool:
    """The draft's name then holds the old output."""
    return "inode" in record and not workspace.replaced.exists() and workspace.draft.stat().st_ino != record["inode"]


@contextlib.contextmanager
def _recorded(workspace: Workspace, record: dict[str, Any], durable: bool) -> Iterator[None]:
    write_json(workspace.swap_record, record)
    try:
        if durable:
            disk.sync([workspace.swap_record])
        yield
        if durable:
            disk.sync([workspace.final])
    finally:
        finish_or_undo(workspace)


def _undo_folder(workspace: Workspace, carried: Sequence[str]) -> None:
    if workspace.replaced.exists():
        _restore(workspace.replaced, workspace.final)
    for name in carried:
        copy = workspace.draft / name
        if not name.endswith("/") and os.path.lexists(copy):
            copy.parent.chmod(copy.parent.stat().st_mode | 0o700)
            copy.unlink()
        _prune(workspace.draft, name)


def _undo_files(workspace: Workspace, leaving: Sequence[str], arriving: dict[str, list[int]]) -> None:
    source, target = workspace.draft.parent, workspace.final.parent
    for name, stamp in arriving.items():
        if not (source / name).exists() and _stamp(target / name) == stamp:
            _move(target / name, source / name)
    for name in reversed(leaving):
        if os.path.lexists(workspace.replaced / name):
            _restore(workspace.replaced / name, target / name)


def _restore(old: Path, place: Path) -> None:
    if os.path.lexists(place):
        raise GeoprepError(
            f"A job was stopped while it replaced {place}, and something else has been put there since. "
            f"Move that away, and geoprep will put back the earlier one, which is at {old}."
        )
    _move(old, place)


def _carry(names: Sequence[str], old: Path, draft: Path) -> None:
    made: set[Path] = set()
    for name in names:
        is_folder = name.endswith("/")
        folder = Path(name) if is_folder else Path(name).parent
        made |= {part for part in (folder, *folder.parents) if not (draft / part).exists()}
        (draft / folder).mkdir(parents=True, exist_ok=True)
        if not is_folder:
            disk.duplicate(old / name, draft / name)
    for folder in made:
        shutil.copystat(old / folder, draft / folder)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _prune(root: Path, name: str) -> None:
    """Remove the folders above a file that hold nothing any more."""
    with contextlib.suppress(OSError):
        while name := name.rpartition("/")[0]:
            (root / name).rmdir()


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None
