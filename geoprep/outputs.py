"""Outputs appear whole or not at all."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from geoprep.arguments import PathLike
from geoprep.errors import GeoprepError

Kind = Literal["file", "store", "run", "demo"]
_STALE_SIDECARS = (".aux.xml", ".ovr")  # GDAL would apply an old raster's to the new one
_MARKER_FILES = {"run": "run.json", "demo": "SYNTHETIC.txt"}


def kind_of(path: PathLike) -> Kind | None:
    """What geoprep would have written at this path, or None for any other folder."""
    path = Path(path)
    if path.is_file():
        return "file"
    metadata = path / "zarr.json"
    if metadata.is_file() and b'"geoprep"' in metadata.read_bytes():
        return "store"
    kinds: tuple[Kind, ...] = ("run", "demo")
    return next((kind for kind in kinds if (path / _MARKER_FILES[kind]).is_file()), None)


def check_output(out: PathLike, kind: Kind, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work, an output that would destroy something."""
    path = Path(out).resolve()
    if not path.exists() or (kind != "file" and path.is_dir() and not any(path.iterdir())):
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and Path(source).resolve().is_relative_to(path):
            raise GeoprepError(f"Writing {out} would replace the input {source}. Choose another output.")
    if kind_of(path) != kind:
        raise GeoprepError(f"{out} exists and is not a {kind}, so it is never replaced. Choose another output.")
    if not overwrite:
        raise GeoprepError(f"{out} exists. Pass --overwrite to replace it, or choose another output.")


@contextlib.contextmanager
def staged(
    out: PathLike, kind: Kind, overwrite: bool, inputs: Iterable[object] = (), resume_file: str | None = None
) -> Iterator[Path]:
    """Yield a hidden path beside `out` to write to, and move it into place on success.

    Files written beside that path move with it. Work that holds `resume_file` survives a failure and is yielded again to the next call.
    """
    check_output(out, kind, overwrite, inputs)
    final = Path(out).resolve()
    workspace = final.with_name(f".{final.name}.partial")
    draft, replaced = workspace / "new" / final.name, workspace / "old"
    workspace.mkdir(parents=True, exist_ok=True)

    def resumable() -> bool:
        return resume_file is not None and (draft / resume_file).exists()

    lock = FileLock(workspace / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise GeoprepError(f"Another job is writing {out}. Wait for it, or choose another output.") from None
    try:
        if replaced.exists() and not final.exists():  # a job was killed between its two renames
            replaced.rename(final)
        check_output(out, kind, overwrite)
        shutil.rmtree(replaced, ignore_errors=True)
        if not resumable():
            shutil.rmtree(draft.parent, ignore_errors=True)
        (draft.parent if kind == "file" else draft).mkdir(parents=True, exist_ok=True)
        yield draft
        if final.is_dir():
            final.rename(replaced)
        companions = [path for path in draft.parent.iterdir() if path != draft]
        for suffix in _STALE_SIDECARS:
            for path in (draft, *companions):
                final.with_name(path.name + suffix).unlink(missing_ok=True)
        for path in (*companions, draft):
            path.replace(final.with_name(path.name))
    finally:
        lock.release()
        if not resumable() and (final.exists() or not replaced.exists()):
            shutil.rmtree(workspace, ignore_errors=True)


def write_json(path: Path, content: Any) -> None:
    """Replace a JSON file in one step."""
    draft = path.with_name(path.name + ".new")
    draft.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")
    draft.replace(path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise GeoprepError(f"{path} is damaged ({error}). Restore it from a copy, or make it again.") from None


def check_room(draft: Path, raw_bytes: int, compression: float = 0.25) -> None:
    """Refuse a job whose output would not fit on the disk even if it compressed well."""
    free = shutil.disk_usage(draft.parent).free
    if raw_bytes * compression > free:
        raise GeoprepError(
            f"{draft.name} would hold {raw_bytes / 1e9:,.1f} GB before compression, and the disk has "
            f"{free / 1e9:,.1f} GB free. Ask for less, or write to another disk."
        )
