"""A mosaic with further layers from other grids, as named bands."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geoprep.bands import Band, Inputs, assumed_bands
from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.crs import crs_name
from geoprep.raster.grid import Grid, Window, describe_bounds
from geoprep.raster.mosaic import Mosaic, open_mosaic, window_around
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.reading.source import open_sources
from geoprep.raster.reading.units import check_signs, in_one_unit, length_unit, negated
from geoprep.raster.resampling.methods import Method
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError


@dataclass(frozen=True)
class AlignedStack:
    layers: list[Aligned]

    def read(self, window: Window) -> np.ndarray:
        return (
            self.layers[0].read(window)
            if len(self.layers) == 1
            else np.concatenate([layer.read(window) for layer in self.layers])
        )


@dataclass(frozen=True)
class Stack:
    mosaics: list[Mosaic]
    band_names: list[str]

    @property
    def base(self) -> Mosaic:
        return self.mosaics[0]

    @property
    def bands(self) -> list[Band]:
        first, *others = assumed_bands(self.band_names, self.height_unit)
        return [first.spanning(self.base.glimpse()), *others]

    @property
    def inputs(self) -> Inputs:
        """Without a cell size, since a raster can be resampled to any."""
        return Inputs(self.base.name, self.bands)

    @property
    def height_unit(self) -> str:
        return length_unit(self.base.sources[0]) or "m"

    @property
    def source_names(self) -> list[str]:
        return [source.location for mosaic in self.mosaics for source in mosaic.sources]

    @property
    def source_paths(self) -> list[str]:
        """Empty for a raster in memory."""
        return [source.path for mosaic in self.mosaics for source in mosaic.sources]

    def on(self, grid: Grid) -> AlignedStack:
        """All bands as `geoprep align` would put them on a grid."""
        return AlignedStack([Aligned(mosaic, grid, default_method(mosaic, grid)) for mosaic in self.mosaics])

    def patch_method(self, grid: Grid) -> Method:
        """Patches are strict; on a grid much coarser than the raster, that would skip most cells."""
        return "average" if default_method(self.base, grid) == "average" else "strict"

    def sample(self, grid: Grid, corners: np.ndarray, shape: tuple[int, int], method: Method = "strict") -> np.ndarray:
        """Windows of all bands; by default by the patch rule: no value if any source cell with a weight has none."""
        layers = [mosaic.sample(grid, corners, shape, method) for mosaic in self.mosaics]
        return layers[0] if len(layers) == 1 else np.concatenate(layers, axis=1)


@contextlib.contextmanager
def open_stack(
    rasters: Any,
    layers: Mapping[str, Any] | None = None,
    crs: Any = None,
    negate: Sequence[PathLike] = (),
    cache: PageCache | None = None,
    unit: str = "",
) -> Iterator[Stack]:
    """`crs` replaces the CRS of `rasters`, and serves the layers that have none. `unit` is for the heights."""
    sources = in_one_unit(negated(open_sources(rasters, crs), list(negate)), unit)
    cache = cache or PageCache()
    with contextlib.ExitStack() as opened:
        mosaics = [opened.enter_context(open_mosaic(sources, cache=cache))]
        check_signs(sources, mosaics[0].reader)
        names = list(mosaics[0].band_names)
        for name, layer in (layers or {}).items():
            pieces = open_sources(layer)
            if pieces[0].grid.crs is None:
                pieces = open_sources(layer, crs)
            mosaic = opened.enter_context(open_mosaic(in_one_unit(pieces), cache=cache))
            require_overlap(mosaic, mosaics[0].grid, mosaics[0].name)
            mosaics.append(mosaic)
            names += [name] if len(mosaic.band_names) == 1 else [f"{name}_{band}" for band in mosaic.band_names]
        yield Stack(mosaics, names)


def require_overlap(mosaic: Mosaic, grid: Grid, grid_name: str) -> None:
    if (mosaic.grid.crs is None) != (grid.crs is None):
        lacking = grid_name if grid.crs is None else mosaic.name
        raise GeoprepError(f"{lacking} has no CRS, so it cannot be placed beside the other input. Give --raster-crs.")
    # Either way round, since a global raster has no bounds in a local projection.
    if not (
        window_around(grid, mosaic.grid).overlap(mosaic.grid.whole)
        or window_around(mosaic.grid, grid).overlap(grid.whole)
    ):
        raise GeoprepError(
            f"{mosaic.name} ({describe_bounds(mosaic.grid.bounds)}, {crs_name(mosaic.grid.crs)}) does not overlap "
            f"{grid_name} ({describe_bounds(grid.bounds)}, {crs_name(grid.crs)}). Check the files and their CRSs."
        )
