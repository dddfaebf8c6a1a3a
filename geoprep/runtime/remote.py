"""A path in a bucket or on a web server."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import aiohttp
import fsspec
from upath.extensions import ProxyUPath

from geoprep.runtime.retries import PASSING_STATUSES, Unreachable, retried


class RemotePath(ProxyUPath):
    """A read gives the file, FileNotFoundError or Unreachable. fsspec's own checks take many failures for absence."""

    @classmethod
    def at(cls, url: str) -> Self:
        scheme, _, rest = url.partition("://")
        scheme = scheme.lower()
        options: dict[str, Any] = {} if scheme.startswith("http") else {"use_listings_cache": False}
        if scheme == "s3" and _is_set("AWS_NO_SIGN_REQUEST"):
            options["anon"] = True
        if scheme == "gs" and _is_set("GS_NO_SIGN_REQUEST"):
            options["token"] = "anon"
        return cls(f"{scheme}://{rest}", **options)

    @property
    def fs(self) -> Any:
        """fsspec keeps one for each process, so a forked one gets its own connection."""
        return fsspec.filesystem(self.protocol, **self.storage_options)

    @property
    def on_web(self) -> bool:
        return self.protocol.startswith("http")

    def facts(self) -> dict[str, Any] | None:
        """What the server says of the file or folder; None if there is none."""

        def describe() -> dict[str, Any]:
            try:
                return self.fs.info(self.path)
            except FileNotFoundError as error:  # over HTTP, every failure is given this name
                cause = error.__cause__
                if self.on_web and cause and getattr(cause, "status", None) not in (404, 410):
                    raise cause from None
                raise

        try:
            return self._ask(describe)
        except FileNotFoundError:
            return None

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        if not self.on_web:
            return self.facts() is not None

        def answers() -> bool:
            try:
                return self.fs.exists(self.path, strict=True)
            except aiohttp.ClientResponseError as error:
                if error.status in (400, 403, 410):  # how buckets, read over HTTP, answer for a name that they lack
                    return False
                raise

        return self._ask(answers)

    def is_file(self) -> bool:
        return self.exists() if self.on_web else (self.facts() or {}).get("type") == "file"

    def is_dir(self) -> bool:
        return not self.on_web and (self.facts() or {}).get("type") == "directory"

    def read_bytes(self) -> bytes:
        return self._ask(lambda: self.fs.cat_file(self.path))

    def read_range(self, start: int, stop: int | None) -> bytes:
        if start >= 0 and stop is None:
            return self.read_bytes()[start:]
        content = self._ask(lambda: self.fs.cat_file(self.path, start=start, end=stop))
        is_whole = len(content) > (stop or 0) - start  # some web servers ignore ranges
        return content[start:stop] if is_whole else content

    def read_text(self, encoding: str | None = None, errors: str | None = None, newline: str | None = None) -> str:
        return self.open("r", encoding=encoding, errors=errors, newline=newline).read()

    def open(self, mode: str = "r", **options: Any) -> Any:  # type: ignore[override]
        """A file to read is fetched whole."""
        if "r" not in mode:
            return super().open(mode, **options)
        content = io.BytesIO(self.read_bytes())
        return content if "b" in mode else io.TextIOWrapper(content, **options)

    def download(self, target: Path) -> None:
        if self.is_dir():
            self._ask(lambda: self.fs.get(f"{self.path.rstrip('/')}/", str(target), recursive=True))
        else:
            self._ask(lambda: self.fs.get_file(self.path, str(target)))

    def _ask[Answer](self, request: Callable[[], Answer]) -> Answer:
        try:
            return retried(request, _may_pass if self.on_web else _was_cut_short)
        except FileNotFoundError, ImportError:
            raise
        except Exception as error:
            raise Unreachable.because(self, error) from None


def _is_set(variable: str) -> bool:
    """As GDAL reads it."""
    return os.environ.get(variable, "").upper() not in ("", "NO", "FALSE", "OFF", "0")


def _may_pass(error: Exception) -> bool:
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status in PASSING_STATUSES
    broken = isinstance(error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | TimeoutError)
    return broken and not isinstance(error, aiohttp.ClientSSLError)


def _was_cut_short(error: Exception) -> bool:
    """The one failure that the buckets' clients do not always retry themselves."""
    return isinstance(error, aiohttp.ClientPayloadError)
