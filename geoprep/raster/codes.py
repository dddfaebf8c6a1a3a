"""Class rasters: which codes they hold, and decoding them with the remap applied before any vote."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import UNLABELLED, Legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.mosaic import window_around
from geoprep.raster.reading.fills import EXTREME
from geoprep.raster.reading.handles import Handles
from geoprep.raster.reading.lattice import page_shape
from geoprep.raster.reading.source import Source
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.jit import kernel

_PRESENT = 1 << 16  # in a look-up table, marks a code that the class map lacks


@kernel
def _look_up(stored: np.ndarray, table: np.ndarray, out: np.ndarray) -> bool:
    """Returns whether any code was marked."""
    seen = 0
    for i in range(stored.size):
        entry = table[stored[i]]
        seen |= entry
        out[i] = entry
    return seen >= _PRESENT


def _valid(stored: np.ndarray, source: Source) -> np.ndarray:
    valid = np.abs(stored) < EXTREME if stored.dtype.kind == "f" else np.ones(stored.shape, bool)
    return valid if source.nodata is None else valid & (stored != source.nodata)


def _pages(source: Source, grid: Grid | None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The stored values of a source under a grid, with where they are valid."""
    window: Window | None = source.grid.whole
    if grid is not None and not (source.grid.geographic and source.grid.width * source.grid.res[0] > 359):
        window = window_around(grid, source.grid).overlap(source.grid.whole)
    with contextlib.closing(Handles()) as handles:
        for page in source.grid.whole.blocks(*page_shape(source)) if window else ():
            part = window and page.overlap(window)
            if part:
                stored, mask = source.read(part, handles)
                yield stored, _valid(stored, source) & (True if mask is None else mask)


def count_codes(sources: list[Source], grid: Grid) -> Counter[int]:
    """The cells of each code in the part of the sources that a grid covers."""
    counts: Counter[int] = Counter()
    for source in sources:
        for stored, valid in _pages(source, grid):
            codes, tally = np.unique(_whole(stored[valid], source), return_counts=True)
            counts.update(dict(zip(codes.tolist(), tally.tolist(), strict=True)))
    return counts


def _whole(values: np.ndarray, source: Source) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    if (values % 1 != 0).any():
        raise GeoprepError(
            f"{source.name} holds values such as {values[values % 1 != 0][0]:g}, which are not class codes. "
            "Check that this is the class raster, and that it was never interpolated."
        )
    return values.astype(np.int64)


class Codes:
    """The sources' own codes, in their own type unless that leaves no value free to mean no data."""

    def __init__(self, sources: list[Source], grid: Grid) -> None:
        first = sources[0]
        kinds: list[Any] = [np.int32 if source.dtype.kind == "f" else source.dtype for source in sources]
        self.dtype: Any = np.result_type(*kinds)
        limits = np.iinfo(self.dtype)
        declared = first.nodata is not None and first.nodata % 1 == 0 and limits.min <= first.nodata <= limits.max
        if declared and all(source.nodata == first.nodata for source in sources):
            self.fill = int(first.nodata or 0)
            return
        self.fill = int(limits.min or limits.max)
        if self.dtype.itemsize < 4 and self.fill in count_codes(sources, grid):
            self.dtype = np.dtype(np.int32 if self.dtype.itemsize == 2 else np.int16 if limits.min else np.uint16)
            self.fill = int(np.iinfo(self.dtype).min or np.iinfo(self.dtype).max)

    def __call__(self, stored: np.ndarray, source: Source) -> np.ndarray:
        if stored.dtype == self.dtype and source.nodata == self.fill:
            return stored
        valid, out = _valid(stored, source), np.full(stored.shape, self.fill, self.dtype)
        out[valid] = _whole(stored[valid], source)
        return out


class Remapped:
    """A class map's targets. A code that it lacks is an error if it occurs under the grid."""

    def __init__(self, class_map: ClassMap, sources: list[Source], grid: Grid) -> None:
        self.fill = 255 if max(class_map.legend.values) < 255 else 65535
        self.dtype = np.min_scalar_type(self.fill)
        self._class_map, self._sources, self._grid = class_map, sources, grid
        self._targets = {
            int(code): self.fill if target == UNLABELLED else target
            for code, target in class_map.targets.items()
            if code.lstrip("-").isdigit()
        }
        self._tables: dict[tuple[np.dtype, float | None], np.ndarray] = {}
        self._checking, self._checked = threading.Lock(), False

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Remapped, (self._class_map, self._sources, self._grid)

    def _entries(self, codes: np.ndarray, source: Source) -> np.ndarray:
        entries = np.full(len(codes), _PRESENT | self.fill, np.int32)
        known = np.isin(codes, list(self._targets))
        entries[known] = [self._targets[int(code)] for code in codes[known]]
        return np.where(_valid(codes, source), entries, np.int32(self.fill))

    def __call__(self, stored: np.ndarray, source: Source) -> np.ndarray:
        if stored.dtype.itemsize <= 2:
            places, key = stored.view(f"u{stored.dtype.itemsize}"), (stored.dtype, source.nodata)
            if key not in self._tables:
                every_code = np.arange(1 << 8 * stored.dtype.itemsize, dtype=places.dtype).view(stored.dtype)
                self._tables[key] = self._entries(every_code, source)
            table = self._tables[key]
        else:
            codes, places = np.unique(stored, return_inverse=True)
            table = self._entries(codes, source)
        out = np.empty(stored.shape, self.dtype)
        if _look_up(places.ravel(), table, out.ravel()):
            self._refuse_missing()
        return out

    def _refuse_missing(self) -> None:
        with self._checking:
            counts = {} if self._checked else count_codes(self._sources, self._grid)
            missing = {str(code): counts[code] for code in sorted(counts) if code not in self._targets}
            if missing:
                raise self._class_map.missing_error(self._sources[0].name, missing, "pixels")
            self._checked = True


def own_legend(sources: list[Source], codes: list[int]) -> Legend:
    """The names and colours that the files give some of their codes."""
    known = {code: name for source in sources for code, name in source.names.items()}
    names = [known.get(code, str(code)) for code in codes]
    distinct = [name if names.count(name) == 1 else f"{name} ({code})" for name, code in zip(names, codes, strict=True)]
    return Legend.of(distinct, codes, [sources[0].colors.get(code, "") for code in codes])
