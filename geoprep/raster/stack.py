"""A mosaic with further layers from other grids, as named bands."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from geoprep.bands import Band, Inputs, height_index
from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.crs import ballpark_notes, crs_name
from geoprep.raster.grid import Grid, Window, describe_bounds
from geoprep.raster.mosaic import Mosaic, open_mosaic, window_around
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.resampling.methods import Method
from geoprep.raster.settling.settle import Settled
from geoprep.runtime.errors import GeoprepError, listing


@dataclass(frozen=True)
class AlignedStack:
    layers: list[Aligned]

    def read(self, window: Window, keep: bool = True) -> np.ndarray:
        parts = [layer.read(window, keep) for layer in self.layers]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True)
class Sampler:
    """Windows of all bands at any place on a grid, by the patch rule in docs/conventions.md."""

    grid: Grid
    parts: list[tuple[Mosaic, Method]]
    categories: list[int]  # the places of the bands that must never be averaged

    def __call__(self, corners: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        layers = [mosaic.sample(self.grid, corners, shape, method) for mosaic, method in self.parts]
        return layers[0] if len(layers) == 1 else np.concatenate(layers, axis=1)


@dataclass(frozen=True)
class Stack:
    mosaics: list[Mosaic]  # each holds only categories, or none
    bands: list[Band]

    @property
    def base(self) -> Mosaic:
        return self.mosaics[0]

    @property
    def band_names(self) -> list[str]:
        return [band.name for band in self.bands]

    @property
    def inputs(self) -> Inputs:
        """Without a cell size, since a raster can be resampled to any."""
        return Inputs(self.base.name, self.bands)

    @property
    def source_names(self) -> list[str]:
        return list(dict.fromkeys(source.location for mosaic in self.mosaics for source in mosaic.sources))

    @property
    def source_paths(self) -> list[str]:
        """Empty for a raster in memory."""
        return [source.path for mosaic in self.mosaics for source in mosaic.sources]

    @property
    def synthetic(self) -> bool:
        return any(source.synthetic for source in self.base.sources)

    def base_only(self) -> Stack:
        return Stack([self.base], self.bands[: len(self.base.band_names)])

    def heights(self) -> tuple[int, Band]:
        """The place of the heights among the bands, and their band."""
        place = height_index(self.bands)
        if place is None:
            picture = self.bands[0].kind == "colour" or self.base.sources[0].colors
            raise GeoprepError(
                f"{self.base.name} holds {listing(self.bands, 4)}, and no heights. "
                + ("A picture of a survey cannot stand for its grid. " if picture else "")
                + f"If it does hold heights, give --kind {self.bands[0].name}=height."
            )
        return place, self.bands[place]

    def notes(self, grid: Grid) -> list[str]:
        """What a user should know about putting the sources on a grid."""
        sources = (source for mosaic in self.mosaics for source in mosaic.sources)
        one_of_each = {source.grid.crs.srs: source.grid for source in sources if source.grid.crs}.values()
        return [note for own in one_of_each for note in ballpark_notes(own.crs, grid.crs, *own.centre)]

    def on(self, grid: Grid) -> AlignedStack:
        """All bands as `geoprep align` would put them on a grid."""
        return AlignedStack([Aligned(mosaic, grid, default_method(mosaic, grid)) for mosaic in self.mosaics])

    def sampler(self, grid: Grid) -> Sampler:
        """As `on`, but an interpolated cell has no value if any source cell with a weight has none."""
        methods = (default_method(mosaic, grid) for mosaic in self.mosaics)
        strict: list[Method] = ["strict" if method == "bilinear" else method for method in methods]
        categories = [place for place, band in enumerate(self.bands) if band.kind == "category"]
        return Sampler(grid, list(zip(self.mosaics, strict, strict=True)), categories)


@contextlib.contextmanager
def open_stack(rasters: Sequence[Settled], cache: PageCache | None = None) -> Iterator[Stack]:
    """The main raster comes first."""
    cache, mosaics = cache or PageCache(), []
    with contextlib.ExitStack() as opened:
        for raster in rasters:
            for _, run in itertools.groupby(enumerate(raster.bands), lambda entry: entry[1].kind == "category"):
                places = [place for place, _ in run]
                sources = [source.only(places) for source in raster.sources]
                mosaics.append(opened.enter_context(open_mosaic(sources, cache=cache)))
            if raster is not rasters[0]:
                require_overlap(mosaics[-1], mosaics[0].grid, mosaics[0].name)
        yield Stack(mosaics, [band for raster in rasters for band in raster.bands])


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
