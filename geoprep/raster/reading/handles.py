"""Open GDAL datasets, and the settings that they are opened with."""

import contextlib
import logging.handlers
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Self

import rasterio
from rasterio import cache
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geoprep.runtime import retries
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import as_path, is_url, require_served

_MOST_IDLE_HANDLES = 64


def gdal_settings() -> rasterio.Env:
    """Decoded pages are cached by geoprep, so GDAL's own cache (5% of memory) is kept small."""
    return rasterio.Env(GDAL_CACHEMAX=32 << 20)


def remote_settings(path: str) -> contextlib.AbstractContextManager[Any]:
    """GDAL retries the requests that a server turns away, but by default only after 30 s. The user's settings win."""
    if not is_url(path):
        return contextlib.nullcontext()
    settings: dict[str, Any] = {"GDAL_HTTP_MAX_RETRY": 2, "GDAL_HTTP_RETRY_DELAY": str(retries.PAUSES[0])}
    scheme, _, host = os.environ.get("AWS_ENDPOINT_URL", "").partition("://")
    if host:  # GDAL before 3.11 does not read this variable, as every other S3 client does
        settings |= {"AWS_S3_ENDPOINT": host, "AWS_HTTPS": scheme == "https", "AWS_VIRTUAL_HOSTING": False}
    return rasterio.Env.from_defaults(**{name: value for name, value in settings.items() if name not in os.environ})


class Handles:
    """Open datasets, each lent to one thread at a time."""

    def __init__(self, on_worker: bool = False) -> None:
        self._idle: list[tuple[str, Any]] = []
        self._lock = threading.Lock()
        self._on_worker = on_worker
        self._opened: set[str] = set()

    def __reduce__(self) -> tuple[type, tuple[bool]]:
        return Handles, (True,)  # another process opens its own

    @contextlib.contextmanager
    def borrow(self, path: str, opener: Callable[[str], Any] | None = None) -> Iterator[Any]:
        with self._lock:
            place = next((place for place, (name, _) in enumerate(self._idle) if name == path), None)
            if place is None:
                # Opening under the lock too: it changes the process's warning filters.
                dataset = opener(path) if opener else open_file(path, self._on_worker and path not in self._opened)
                self._opened.add(path)
            else:
                dataset = self._idle.pop(place)[1]
        try:
            yield dataset
        finally:
            with self._lock:
                self._idle.append((path, dataset))
                if len(self._idle) > _MOST_IDLE_HANDLES:
                    self._idle.pop(0)[1].close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()


class RemoteDataset:
    """A dataset at a URL. GDAL gives up on a broken connection and remembers the failure, so it is opened again."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._dataset: Any = None
        self._use(lambda dataset: None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._dataset, name)

    @property
    def opened(self) -> Any:
        return self._dataset

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._dataset.close()

    def read(self, *arguments: Any, **options: Any) -> Any:
        return self._use(lambda dataset: dataset.read(*arguments, **options))

    def read_masks(self, *arguments: Any, **options: Any) -> Any:
        return self._use(lambda dataset: dataset.read_masks(*arguments, **options))

    def _use(self, action: Callable[[Any], Any]) -> Any:
        with contextlib.suppress(RasterioError):
            return self._attempt(action)
        remote: Any = as_path(self._url)
        if remote.facts() is None:  # GDAL's own message may be about a side file, or an old listing
            raise GeoprepError(f"{self._url} does not exist. Check the path.")
        try:
            return retries.retried(lambda: self._attempt(action), lambda error: isinstance(error, RasterioError))
        except RasterioError as error:
            raise retries.Unreachable(
                f"{self._url} could not be read in several tries ({error.__cause__ or error}). Its server may be "
                "failing: try again later. If it is not, check that a copy of the file opens as a raster."
            ) from None

    def _attempt(self, action: Callable[[Any], Any]) -> Any:
        with remote_settings(self._url):
            try:
                if self._dataset is None or self._dataset.closed:
                    with _every_tag_read():
                        self._dataset = _open(self._url)
                return action(self._dataset)
            except RasterioError:
                if self._dataset is not None:
                    self._dataset.close()
                cache.invalidate(self._url.partition("?")[0].rpartition("/")[0])  # with the listing of its folder
                raise


@contextlib.contextmanager
def _every_tag_read() -> Iterator[None]:
    """GDAL opens a TIFF whose nodata value or CRS failed to arrive, with only a warning."""
    log, warned = logging.getLogger("rasterio"), logging.handlers.BufferingHandler(capacity=10_000)
    log.addHandler(warned)
    try:
        yield
    finally:
        log.removeHandler(warned)
    for record in warned.buffer:
        if record.thread == threading.get_ident() and "IO error" in record.getMessage():
            raise RasterioError(record.getMessage())


def open_file(path: str, afresh: bool = True) -> Any:
    """`afresh` drops what GDAL remembers of a file at a URL, which may have changed since."""
    if is_url(path):
        if afresh:
            with remote_settings(path):
                cache.invalidate(path.partition("?")[0])
        return RemoteDataset(path)
    require_served(path)
    try:
        return _open(path)
    except RasterioError as error:
        if "Ungridded" in str(error):
            raise GeoprepError(f"{path} holds scattered points, not a grid. Grid it first (gdal_grid).") from None
        if "No such file" in str(error):
            raise GeoprepError(f"{path} does not exist. Check the path.") from None
        raise GeoprepError(f"{path} cannot be read as a raster: {error}") from None


def _open(path: str) -> Any:
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, sharing=False)
