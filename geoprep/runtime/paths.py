"""Paths that may be URLs: s3://, gs:// and https://."""

import contextlib
import os
import re
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from geoprep.runtime.errors import GeoprepError

_URL = re.compile(r"(s3|gs|https?)://", re.IGNORECASE)
_LEASE_SECONDS = 120
UNFINISHED = ".unfinished"  # in a folder that is being uploaded, so that a later job may replace it


def is_url(location: Any) -> bool:
    return bool(_URL.match(text_of(location)))


def is_web_url(location: Any) -> bool:
    return text_of(location).lower().startswith(("http://", "https://"))


def text_of(location: Any) -> str:
    return os.fspath(location) if isinstance(location, os.PathLike) and not hasattr(location, "fs") else str(location)


def as_path(location: Any) -> Path:
    """For a URL, an object that behaves as a Path does."""
    if not is_url(location):
        return Path(location)
    from upath import UPath

    url = text_of(location)
    remote: Any = UPath(url) if is_web_url(url) else UPath(url, use_listings_cache=False)
    return remote


@contextlib.contextmanager
def reaching(location: Any) -> Iterator[None]:
    """Each kind of storage has its own errors."""
    try:
        yield
    except GeoprepError, ImportError:
        raise
    except Exception as error:
        if not is_url(location):
            raise
        raise GeoprepError(f"{text_of(location)} cannot be reached ({type(error).__name__}: {error}).") from None


def fetched(url: Any, folder: Path, suffixes: tuple[str, ...] = ()) -> Path:
    """A local copy of a file, with those of its siblings that end otherwise; or of a folder."""
    source, local = as_path(url), folder / Path(text_of(url).partition("?")[0]).name
    with reaching(url):
        if not is_web_url(url) and source.is_dir():
            source.fs.get(f"{text_of(url).rstrip('/')}/", str(local), recursive=True)  # type: ignore[attr-defined]
            return local
        siblings = {local.with_suffix(suffix): source.with_suffix(suffix) for suffix in suffixes}
        for target, origin in ({local: source} | {t: o for t, o in siblings.items() if o.exists()}).items():
            source.fs.get_file(text_of(origin), str(target))  # type: ignore[attr-defined]
    return local


def workspace_for(url: Any) -> Path:
    """A local folder that is the same each time, so that stopped work is found again."""
    name = uuid.uuid5(uuid.NAMESPACE_URL, f"{Path.home()}{text_of(url).rstrip('/')}").hex
    folder = Path(tempfile.gettempdir(), f"geoprep-{name}.partial")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextlib.contextmanager
def leased(final: Any) -> Iterator[Any]:
    """Object stores have no locks, so a marker is made that only one job can make. Yields what renews it."""
    marker = final.with_name(f".{final.name}.lock")

    def renew(mode: str = "overwrite") -> None:
        final.fs.pipe_file(marker.path, str(time.time()).encode(), mode=mode)

    if marker.exists() and time.time() - float(marker.read_bytes()) > _LEASE_SECONDS:
        marker.unlink(missing_ok=True)
    try:
        renew("create")
    except FileExistsError:
        raise GeoprepError(f"Another job is writing {final}. Wait for it, or choose another output.") from None
    try:
        yield renew
    finally:
        marker.unlink(missing_ok=True)


def upload_folder(draft: Path, final: Any, marker: str, renew: Any) -> None:
    """The file that marks the folder as whole goes last. An old folder stays until the new one is all up beside it."""
    names = sorted(
        path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file() and path != draft / marker
    )
    batches = [names[start : start + 32] for start in range(0, len(names), 32)] + [[marker]]
    replacing, storage = final.exists(), final.fs
    first = final.with_name(f".{final.name}.partial") if replacing else final
    _begin(first)
    for batch in batches:
        storage.put([str(draft / name) for name in batch], [(first / name).path for name in batch])
        renew()
    if replacing:
        (final / marker).unlink(missing_ok=True)
        _begin(final)
        for batch in batches:
            storage.copy([(first / name).path for name in batch], [(final / name).path for name in batch])
            renew()
        storage.rm(first.path, recursive=True)
    (final / UNFINISHED).unlink()


def _begin(folder: Any) -> None:
    """Leave nothing in a folder but the mark that it is unfinished."""
    mark = (folder / UNFINISHED).path
    folder.fs.pipe_file(mark, b"geoprep")
    old = [name for name in folder.fs.find(folder.path) if name != mark]
    if old:
        folder.fs.rm(old)
