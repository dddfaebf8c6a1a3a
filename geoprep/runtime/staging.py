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
    check_output(output, kind)
    _check_companions(output.path, companions, output.inputs)
    job = _Job(output, kind, companions, resume_file)
    with job.locked():
        try:
            job.undo_killed_swap()
            job.prepare_draft()
            yield job.draft
            job.put_in_place()
        finally:
            job.clear_unless_resumable()


class _Job:
    """The steps of `staged`."""

    def __init__(self, output: Output, kind: Kind, companions: Sequence[str], resume_file: str | None) -> None:
        self.output, self.kind, self.companions, self.resume_file = output, kind, companions, resume_file
        out = output.path
        self.final = as_path(out).resolve()
        self.workspace = workspace_for(out) if is_url(out) else self.final.with_name(f".{self.final.name}.partial")
        self.draft, self.replaced = self.workspace / "new" / self.final.name, self.workspace / "old"

    @property
    def resumable(self) -> bool:
        has_resume_file = self.resume_file is not None and (self.draft / self.resume_file).exists()
        return has_resume_file or journal_path(self.draft).exists()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        self.workspace.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.workspace / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise GeoprepError(
                f"Another job is writing {self.output.path}. Wait for it, or choose another output."
            ) from None
        try:
            yield
        finally:
            lock.release()
            if not any(path.name != "lock" for path in self.workspace.glob("*")):
                with contextlib.suppress(OSError):
                    (self.workspace / "lock").unlink(missing_ok=True)
                    self.workspace.rmdir()

    def undo_killed_swap(self) -> None:
        if self.replaced.exists() and not self.final.exists():
            self.replaced.rename(self.final)
        self._check_again()
        shutil.rmtree(self.replaced, ignore_errors=True)

    def prepare_draft(self) -> None:
        if not self.output.resume:
            journal_path(self.draft).unlink(missing_ok=True)
        self.clear_unless_resumable()
        (self.draft.parent if self.kind == "file" else self.draft).mkdir(parents=True, exist_ok=True)

    def put_in_place(self) -> None:
        if self.kind == "folder":
            notice = "geoprep wrote this folder, and --overwrite replaces it.\n"
            (self.draft / _MARKER_FILES["folder"]).write_text(notice, "utf-8")
        if is_url(self.final):
            self._upload()
            journal_path(self.draft).unlink(missing_ok=True)
            return
        journal_path(self.draft).unlink(missing_ok=True)
        if self.final.is_dir():
            self.final.rename(self.replaced)
        _move_files(self.draft, self.final, self.companions)

    def clear_unless_resumable(self) -> None:
        if not self.resumable and (not self.replaced.exists() or self.final.exists()):
            for folder in (self.draft.parent, self.replaced, scratch_folder(self.draft)):
                shutil.rmtree(folder, ignore_errors=True)

    def _check_again(self) -> None:
        check_output(Output(self.output.path, self.output.overwrite), self.kind)

    def _upload(self) -> None:
        with reaching(self.output.path), leased(self.final) as renew:
            self._check_again()
            if self.kind == "file":
                _move_files(self.draft, self.final, self.companions)
            else:
                upload_folder(self.draft, self.final, _MARKER_FILES[self.kind], renew)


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
