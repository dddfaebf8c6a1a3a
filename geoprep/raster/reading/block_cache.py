"""Windows assembled from pages that are each computed once, whichever thread asks."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future

import numpy as np

from geoprep.raster.grid import Window


class PageCache:
    """Keeps the most recently used pages, up to a fixed number of bytes."""

    def __init__(self, capacity: int = 96 << 20) -> None:
        self._room = self._capacity = capacity
        self._pages: OrderedDict[Hashable, Future[np.ndarray]] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return PageCache, (self._capacity,)  # another process starts with an empty one

    def clear(self) -> None:
        with self._lock:
            self._pages, self._sizes, self._room = OrderedDict(), {}, self._capacity

    def fetch(self, key: Hashable, load: Callable[[Window], np.ndarray], page: Window) -> Future[np.ndarray]:
        """Load a page, or return at once with another thread's promise of it."""
        key = (key, page)
        with self._lock:
            if key in self._pages:
                self._pages.move_to_end(key)
                return self._pages[key]
            promise = self._pages[key] = Future()
        try:
            promise.set_result(load(page))
        except BaseException as error:
            promise.set_exception(error)
            raise
        with self._lock:
            if self._pages.get(key) is promise:
                self._sizes[key] = promise.result().nbytes
                self._room -= self._sizes[key]
            while self._room < 0 and len(self._pages) > 1:
                self._room += self._sizes.pop(self._pages.popitem(last=False)[0], 0)
        return promise


def pages_under(window: Window, whole: Window, page_shape: tuple[int, int]) -> list[Window]:
    """The pages of a raster that a window touches."""
    inside = window.overlap(whole)
    if inside is None:
        return []
    height, width = page_shape
    return [
        Window(top, left, min(height, whole.height - top), min(width, whole.width - left))
        for top in range(inside.top // height * height, inside.bottom, height)
        for left in range(inside.left // width * width, inside.right, width)
    ]


def is_missing(values: np.ndarray, fill: float) -> np.ndarray:
    return np.isnan(values) if np.isnan(fill) else values == fill


def paste(page: Window, values: np.ndarray, window: Window, out: np.ndarray, only: float | None = None) -> None:
    """Copy a page's share of a window into `out`: everywhere, or just where it holds the value `only`."""
    shared = page.overlap(window)
    if shared is not None:
        target = shared.relative_to(window).of(out)
        where = True if only is None else is_missing(target, only)
        np.copyto(target, shared.relative_to(page).of(values), where=where)
