"""Outputs appear whole or not at all."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import (
    UNFINISHED,
    as_path,
    is_url,
    is_web_url,
    leased,
    reaching,
    upload_folder,
    workspace_for,
)

Kind = Literal["file", "store", "run", "demo", "folder"]
_STALE_SIDECARS = (".aux.xml", ".ovr")  # GDAL would apply an old raster's to the new one
_MARKER_FILES = {"store": "zarr.json", "run": "run.json", "demo": "SYNTHETIC.txt", "folder": ".geoprep"}


@dataclass(frozen=True)
class Output:
    """Where a command writes, and what it may and may not replace there."""

    path: PathLike
    overwrite: bool = False
    inputs: Sequence[object] = ()
    resume: bool = False  # keep the work of a stopped job that left a journal

    def reading(self, files: Iterable[object]) -> Output:
        """With further inputs, such as the files found in a folder."""
        return replace(self, inputs=[*self.inputs, *files])


def kind_of(path: PathLike) -> Kind | None:
    """What geoprep would have written at this path, or None for any other folder."""
    path = as_path(path)
    if is_web_url(path):  # a web server tells no folder from a file
        return "store" if (path / "zarr.json").exists() else None
    if path.is_file():
        return "file"
    metadata = path / "zarr.json"
    if metadata.is_file() and b'"geoprep"' in metadata.read_bytes():
        return "store"
    kinds: tuple[Kind, ...] = ("run", "folder", "demo")
    return next((kind for kind in kinds if (path / _MARKER_FILES[kind]).is_file()), None)


def check_output(output: Output, kind: Kind) -> None:
    """Refuse, before any work, an output that would destroy something."""
    out = output.path
    if is_web_url(out):
        raise GeoprepError(f"{out} cannot be written to. Give a path, or an s3:// or gs:// URL.")
    with reaching(out):
        _check_output(out, kind, output.overwrite, output.inputs)


def _check_output(out: PathLike, kind: Kind, overwrite: bool, inputs: Iterable[object]) -> None:
    path = as_path(out).resolve()
    if is_url(path) and (path / UNFINISHED).exists():
        return
    if not path.exists() or (kind != "file" and path.is_dir() and not any(path.iterdir())):
        return
    for source in inputs:
        if (
            isinstance(source, str | os.PathLike)
            and is_url(source) == is_url(out)
            and as_path(source).resolve().is_relative_to(path)
        ):
            raise GeoprepError(f"Writing {out} would replace the input {source}. Choose another output.")
    if kind_of(path) != kind:
        raise GeoprepError(
            f"{out} exists and is not a {kind} of geoprep's, so it is never replaced. Choose another output."
        )
    if not overwrite:
        raise GeoprepError(f"{out} exists. Pass --overwrite to replace it, or choose another output.")


def journal_path(draft: Path) -> Path:
    return draft.parents[1] / "journal.npz"


def scratch_folder(draft: Path) -> Path:
    """For files that the draft is made from. They last as long as it does."""
    folder = draft.parents[1] / "scratch"
    folder.mkdir(exist_ok=True)
    return folder


def _check_companions(out: PathLike, companions: Iterable[str], inputs: Sequence[object]) -> None:
    """A file with a companion's name is someone else's unless the output that it would belong to exists too."""
    for path in (as_path(out).with_name(name) for name in companions):
        if path.exists() and not as_path(out).exists():
            raise GeoprepError(f"Writing {out} would replace {path}. Choose another output.")
        check_output(Output(path, True, inputs), "file")


@contextlib.contextmanager
def staged(
    output: Output, kind: Kind, *, companions: Sequence[str] = (), resume_file: str | None = None
) -> Iterator[Path]:
    """Yield a hidden path beside the output to write to, and move it into place on success.

    Args:
        companions: The names of files that may be written beside the draft. They move with it, and old ones go.
        resume_file: A draft that holds this file survives a failure too, and is always yielded again.
    """
    out = output.path
    check_output(output, kind)
    _check_companions(out, companions, output.inputs)
    final, remote = as_path(out).resolve(), is_url(out)
    workspace = workspace_for(out) if remote else final.with_name(f".{final.name}.partial")
    draft, replaced = workspace / "new" / final.name, workspace / "old"
    workspace.mkdir(parents=True, exist_ok=True)

    def resumable() -> bool:
        return journal_path(draft).exists() or (resume_file is not None and (draft / resume_file).exists())

    lock = FileLock(workspace / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise GeoprepError(f"Another job is writing {out}. Wait for it, or choose another output.") from None
    try:
        if replaced.exists() and not final.exists():  # a job was killed between its two renames
            replaced.rename(final)
        check_output(Output(out, output.overwrite), kind)
        shutil.rmtree(replaced, ignore_errors=True)
        if not output.resume:
            journal_path(draft).unlink(missing_ok=True)
        if not resumable():
            for folder in (draft.parent, scratch_folder(draft)):
                shutil.rmtree(folder, ignore_errors=True)
        (draft.parent if kind == "file" else draft).mkdir(parents=True, exist_ok=True)
        yield draft
        if kind == "folder":
            (draft / _MARKER_FILES[kind]).write_text(
                "geoprep wrote this folder, and --overwrite replaces it.\n", "utf-8"
            )
        if remote:
            with reaching(out), leased(final) as renew:
                check_output(Output(out, output.overwrite), kind)
                if kind == "file":
                    _move_files(draft, final, companions)
                else:
                    upload_folder(draft, final, _MARKER_FILES[kind], renew)
        journal_path(draft).unlink(missing_ok=True)
        if not remote:
            if final.is_dir():
                final.rename(replaced)
            _move_files(draft, final, companions)
    finally:
        if not resumable() and (not replaced.exists() or final.exists()):
            for folder in (draft.parent, replaced, scratch_folder(draft)):  # under the lock, which another job may want
                shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        if not any(path.name != "lock" for path in workspace.glob("*")):
            with contextlib.suppress(OSError):
                (workspace / "lock").unlink(missing_ok=True)
                workspace.rmdir()


def _move_files(draft: Path, final: Path, companions: Sequence[str]) -> None:
    """The output itself goes first, so that whatever else is there always belongs to something."""
    written = [draft, *(path for path in draft.parent.iterdir() if path != draft)]
    for path in written:
        target: Any = final.with_name(path.name)
        target.fs.put_file(str(path), target.path) if is_url(final) else path.replace(target)
    known = {*companions, *(name + suffix for name in (final.name, *companions) for suffix in _STALE_SIDECARS)}
    for name in known - {path.name for path in written}:
        final.with_name(name).unlink(missing_ok=True)


def replace_folder(draft: Path, final: Any) -> None:
    """Remove a small folder, and put the draft in its place if there is one."""
    if not is_url(final):
        shutil.rmtree(final, ignore_errors=True)
        if draft.exists():
            draft.rename(final)
        return
    if final.exists():
        final.fs.rm(final.path, recursive=True)
    for path in sorted(draft.glob("*")):  # the chunks before their zarr.json
        (final / path.name).write_bytes(path.read_bytes())
