"""The options of every command that reads rasters."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from geoprep.bands import Band
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.reading.source import RasterLike
from geoprep.raster.stack import Stack, open_stack
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.options import Input, Options

type Rasters = RasterLike | Sequence[RasterLike]
RASTERS_DOC = "Files, folders or DataArrays, read as one mosaic. The first sets the CRS and the cell size."


@dataclass(frozen=True, kw_only=True)
class ReadsRasters(Options):
    negate: PathLike | Sequence[PathLike] = field(default=(), doc="Those of the rasters whose sign must be flipped.")
    raster_crs: Any = field(default=None, doc='Replaces the rasters\' CRS; "local" removes it.')


@dataclass(frozen=True, kw_only=True)
class ReadsLayers(ReadsRasters):
    layer: Input[Mapping[str, RasterLike] | None] = field(
        default=None, doc="Further rasters on any grid, by band name."
    )

    def open_stack(
        self, rasters: Rasters, cache: PageCache | None = None, expected: Sequence[Band] = ()
    ) -> AbstractContextManager[Stack]:
        unit = expected[0].unit if expected else ""
        return open_stack(rasters, self.layer, self.raster_crs, as_list(self.negate), cache, unit)
