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
from geoprep.runtime.retries import Unreachable

_URL = re.compile(r"(s3|gs|https?)://", re.IGNORECASE)
_ANY_URL = re.compile(r"([a-z]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# Path("s3://box/x") is s3:/box/x. These are named, since GDAL's NETCDF:/folder/file.nc has the same form.
_URL_AS_PATH = re.compile(r"(s3a?|gc?s|https?|s?ftp|az|abfss?|wasbs?|adl|oss|r2|hdfs|hf):[/\\]", re.IGNORECASE)
_VERSION_KEYS = ("ETag", "generation", "Content-MD5", "Digest", "Last-Modified")
_LEASE_SECONDS = 120


def is_url(location: Any) -> bool:
    return bool(_URL.match(text_of(location)))


def is_web_url(location: Any) -> bool:
    return text_of(location).lower().startswith(("http://", "https://"))


def text_of(location: Any) -> str:
    return os.fspath(location) if isinstance(location, os.PathLike) and not hasattr(location, "fs") else str(location)


def require_served(location: Any) -> None:
    """Refuse a URL that would otherwise be taken for the name of a local file."""
    if not isinstance(location, str | os.PathLike) or is_url(location):
        return
    text = text_of(location)
    if text.lower().startswith("file:/"):
        raise GeoprepError(f"{text} is a file: URL. Give the path itself.")
    if _ANY_URL.match(text):
        raise GeoprepError(
            f"{text} is a kind of URL that geoprep does not serve. Give a path, or an s3://, gs:// or https:// URL."
        )
    if _URL_AS_PATH.match(text):
        raise GeoprepError(
            f"{text.replace(':/', '://', 1)} is a URL where a local path is needed. Copy it to this machine; "
            "or, where URLs are allowed, give it as text, since a Path drops one of its slashes."
        )


def local_path(location: Any) -> Path:
    """For what cannot be at a URL, such as photos."""
    if is_url(location):
        raise GeoprepError(f"{text_of(location)} is a URL, and this input must be local. Copy it to this machine.")
    return as_path(location)


def as_path(location: Any) -> Path:
    """For a URL, an object that behaves as a Path does."""
    if not is_url(location):
        require_served(location)
        return Path(location)
    from geoprep.runtime.remote import RemotePath

    remote: Any = RemotePath.at(text_of(location))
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
        if isinstance(error, FileNotFoundError):
            raise GeoprepError(f"{text_of(location)} does not exist. Check the path.") from None
        raise Unreachable.because(text_of(location), error) from None


def read_range(path: Any, start: int = 0, stop: int | None = None) -> bytes:
    """Part of a file. A negative start counts from its end."""
    if is_url(path):
        return path.read_range(start, stop)
    with path.open("rb") as file:
        file.seek(start if start >= 0 else max(path.stat().st_size + start, 0))
        return file.read(-1 if stop is None else stop - start)


def remote_version(url: Any) -> list[Any] | None:
    """The size and version of a file at a URL, as the server has them now. None for a folder, or for nothing."""
    remote: Any = as_path(url)
    facts = remote.facts()
    if facts is None or facts["type"] != "file":
        return None
    version = next((str(facts[key]) for key in _VERSION_KEYS if facts.get(key)), None)
    return [facts["size"], version or time.time_ns()]  # a file without a version is never taken to be the same


def fetched(url: Any, folder: Path, suffixes: tuple[str, ...] = ()) -> Path:
    """A local copy of a file, with those of its siblings that end otherwise; or of a folder."""
    source: Any = as_path(url)
    local = folder / Path(text_of(url).partition("?")[0]).name
    with reaching(url):
        source.download(local)
        for suffix in suffixes:
            if source.with_suffix(suffix).exists():
                source.with_suffix(suffix).download(local.with_suffix(suffix))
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
