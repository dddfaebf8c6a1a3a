"""The options of every command that reads rasters."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from geoprep.bands import Band
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.reading.source import RasterLike
from geoprep.raster.settling.choices import Choices
from geoprep.raster.settling.settle import Purpose, Settled, settle
from geoprep.raster.stack import Stack, open_stack
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.options import Input, Options

type Rasters = RasterLike | Sequence[RasterLike]
RASTERS_DOC = "Files, folders or DataArrays, read as one mosaic. The first sets the CRS and the cell size."


@dataclass(frozen=True, kw_only=True)
class ReadsRasters(Options):
    kind: str | Sequence[str] | Mapping[str, str] = field(
        default=(),
        doc="What a band holds, as BAND=KIND: height, measure, category or colour; or elevation or depth, which are "
        "heights that are positive up and down. BAND is a name or a number; without it, the main raster is meant.",
    )
    nodata: Any = field(
        default=(), doc='A value that means no data, or BAND=VALUE. With "none", no undeclared fill is looked for.'
    )
    z_unit: str | None = field(
        default=None, doc="The heights' unit: m, cm, mm, ft, us-ft or fathom. By default the file's, else metres."
    )
    negate: PathLike | Sequence[PathLike] = field(default=(), doc="Those of the rasters whose sign must be flipped.")
    raster_crs: Any = field(default=None, doc='Replaces the rasters\' CRS; "local" removes it.')

    def choices(self, expected: Sequence[Band] = ()) -> Choices:
        return Choices(self.raster_crs, as_list(self.negate), self.kind, self.nodata, self.z_unit, expected)

    def settled(self, rasters: Rasters, purpose: Purpose) -> Settled:
        return settle(rasters, {}, self.choices(), purpose)[0]


@dataclass(frozen=True, kw_only=True)
class ReadsLayers(ReadsRasters):
    layer: Input[Mapping[str, RasterLike] | None] = field(
        default=None, doc="Further rasters on any grid, by band name."
    )

    def open_stack(
        self, rasters: Rasters, cache: PageCache | None = None, expected: Sequence[Band] = ()
    ) -> AbstractContextManager[Stack]:
        return open_stack(settle(rasters, self.layer or {}, self.choices(expected), Purpose()), cache)
