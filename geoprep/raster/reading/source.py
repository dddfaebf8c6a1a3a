"""One raster, from a file or from memory, described from its header and read raw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from geoprep.bands import Band
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.fills import fill_codes, fill_values, may_hold_fills
from geoprep.raster.reading.handles import Handles
from geoprep.runtime.arguments import PathLike

if TYPE_CHECKING:
    from xarray import DataArray

type RasterLike = PathLike | DataArray
SYNTHETIC_TAG = "GEOPREP_SYNTHETIC"
CLASSES_TAG = "GEOPREP_CLASSES"
MAP_TAG = "GEOPREP_MAP"
_CONTEXT = 16  # cells around a small window that help to tell a fill from a value


class Cells(Protocol):
    def read(self, places: list[int], window: Window, handles: Handles) -> tuple[np.ndarray, np.ndarray | None]:
        """Some bands as (band, row, column), and where the format's own mask says that they have data."""


@dataclass(frozen=True, eq=False)
class ArrayCells:
    array: Any  # (band, row, column); it may be lazy

    def read(self, places: list[int], window: Window, handles: Handles) -> tuple[np.ndarray, None]:
        return np.asarray(window.of(self.array))[places], None


@dataclass(frozen=True)
class StoredBand:
    """A band, with how to get its values from the stored numbers."""

    band: Band
    place: int  # in the file, from 0
    scale: float = 1
    offset: float = 0
    finds_fills: bool = True


@dataclass(frozen=True, eq=False)
class Source:
    """South-up rasters are turned north up here, so nothing downstream treats them differently."""

    name: str
    grid: Grid
    dtype: np.dtype
    stored: tuple[StoredBand, ...]
    cells: Cells
    block_shape: tuple[int, int] = (1024, 1024)
    path: str = ""
    part: str = ""  # the variable or band that FILE:NAME picked
    flipped: bool = False
    synthetic: bool = False
    colors: dict[int, str] = field(default_factory=dict)

    @property
    def bands(self) -> list[Band]:
        return [stored.band for stored in self.stored]

    @property
    def band_names(self) -> tuple[str, ...]:
        return tuple(band.name for band in self.bands)

    @property
    def names(self) -> dict[int, str]:
        """Of the first band's classes."""
        classes = self.stored[0].band.classes
        return dict(zip(classes.values, classes.names, strict=True))

    @property
    def nodata(self) -> float | None:
        """A value that means no data in every band."""
        first, *others = self.bands
        return next((value for value in first.nodata if all(value in band.nodata for band in others)), None)

    @property
    def unscaled(self) -> bool:
        """Whether the stored numbers are the values themselves."""
        return all(stored.scale == 1 and stored.offset == 0 for stored in self.stored)

    @property
    def location(self) -> str:
        """The name, as an absolute path if it is a file's."""
        if not self.path or not Path(self.path).exists():
            return self.name
        return f"{Path(self.path).resolve()}:{self.part}" if self.part else str(Path(self.path).resolve())

    def with_stored(self, place: int, **changes: Any) -> Self:
        stored = list(self.stored)
        stored[place] = replace(stored[place], **changes)
        return replace(self, stored=tuple(stored))

    def with_band(self, place: int, **changes: Any) -> Self:
        return self.with_stored(place, band=replace(self.stored[place].band, **changes))

    def only(self, places: Sequence[int]) -> Self:
        return replace(self, stored=tuple(self.stored[place] for place in places))

    def read(self, window: Window, handles: Handles) -> tuple[np.ndarray, np.ndarray | None]:
        """Stored values as (band, row, column), and where they have data if anything but `nodata` marks gaps."""
        values, valid, _ = self.read_with_fills(window, handles)
        return values, valid

    def read_with_fills(
        self, window: Window, handles: Handles
    ) -> tuple[np.ndarray, np.ndarray | None, list[list[float]]]:
        """As `read`, with the undeclared fill values that each band turned out to have."""
        values, valid = self._raw(window, handles)
        fills = [self._fills(place, values, valid, window, handles) for place in range(len(values))]
        shared = self.nodata
        markers = [{*band.nodata, *found} - {shared} for band, found in zip(self.bands, fills, strict=True)]
        if any(markers):
            valid = np.ones(values.shape, bool) if valid is None else np.broadcast_to(valid, values.shape).copy()
            for place, own in enumerate(markers):
                for marker in own:
                    valid[place] &= values[place] != marker
        return values, valid, fills

    def _raw(self, window: Window, handles: Handles) -> tuple[np.ndarray, np.ndarray | None]:
        if self.flipped:
            window = window._replace(top=self.grid.height - window.bottom)
        values, valid = self.cells.read([stored.place for stored in self.stored], window, handles)
        if self.flipped:
            return values[:, ::-1], None if valid is None else valid[:, ::-1]
        return values, valid

    def _fills(
        self, place: int, values: np.ndarray, valid: np.ndarray | None, window: Window, handles: Handles
    ) -> list[float]:
        band = self.stored[place].band
        if not self.stored[place].finds_fills or band.kind == "colour" or not may_hold_fills(values[place], band):
            return []
        if band.kind == "category":
            return fill_codes(values[place], band)
        if min(window.height, window.width) < 2 * _CONTEXT:
            values, valid = self._raw(window.grown(_CONTEXT).overlap(self.grid.whole) or window, handles)
        return fill_values(values[place], band, None if valid is None else np.broadcast_to(valid, values.shape)[place])
