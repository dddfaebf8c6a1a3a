"""Open GDAL datasets, and the settings that they are opened with."""

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import is_url

_MOST_IDLE_HANDLES = 64


def gdal_settings() -> rasterio.Env:
    """Decoded pages are cached by geoprep, so GDAL's own cache (5% of memory) is kept small."""
    return rasterio.Env(GDAL_CACHEMAX=32 << 20)


def remote_settings(path: str) -> contextlib.AbstractContextManager[Any]:
    """GDAL before 3.11 does not read AWS_ENDPOINT_URL, as every other S3 client does."""
    if not is_url(path):
        return contextlib.nullcontext()
    scheme, _, host = os.environ.get("AWS_ENDPOINT_URL", "").partition("://")
    endpoint = {"AWS_S3_ENDPOINT": host, "AWS_HTTPS": scheme == "https", "AWS_VIRTUAL_HOSTING": False} if host else {}
    return rasterio.Env.from_defaults(GDAL_HTTP_MAX_RETRY=3, **endpoint)


class Handles:
    """Open datasets, each lent to one thread at a time."""

    def __init__(self) -> None:
        self._idle: list[tuple[str, Any]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Handles, ()  # another process opens its own

    @contextlib.contextmanager
    def borrow(self, path: str) -> Iterator[Any]:
        with self._lock:
            place = next((place for place, (name, _) in enumerate(self._idle) if name == path), None)
            # Opening under the lock too: it changes the process's warning filters.
            dataset = open_file(path) if place is None else self._idle.pop(place)[1]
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


def open_file(path: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning), remote_settings(path):
            return rasterio.open(path, sharing=False)
    except RasterioError as error:
        if "Ungridded" in str(error):
            raise GeoprepError(f"{path} holds scattered points, not a grid. Grid it first (gdal_grid).") from None
        if "No such file" in str(error):
            raise GeoprepError(f"{path} does not exist. Check the path.") from None
        raise GeoprepError(f"{path} cannot be read as a raster: {error}") from None
