"""What the planner knows of the seabed: from a map's ground layer, or from bathymetry alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geoprep.bands import Band
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.handles import open_file
from geoprep.raster.reading.opening import open_sources
from geoprep.raster.settling.choices import Choices
from geoprep.raster.settling.settle import Purpose, settle
from geoprep.raster.stack import open_stack
from geoprep.raster.terrain import Neighbourhoods
from geoprep.results.map import GROUND_BANDS, Map, ground_product, pooled_ground
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.workers import Workers

_WINDOWS, _BLOCK = (5, 15, 33), 512


@dataclass(frozen=True)
class Ground:
    grid: Grid
    lowest: np.ndarray
    highest: np.ndarray
    coverage: np.ndarray  # the share of each cell that has data
    need: np.ndarray  # how much a label there is wanted
    features: np.ndarray  # (feature, row, column)
    synthetic: bool

    @classmethod
    def of(cls, source: Any, choices: Choices) -> Ground:
        if not hasattr(source, "dims") and Map.is_at(source):
            path = Map(source).layer("ground")
            if not Map(source).has("ground"):
                raise GeoprepError(f"{path} is missing. Keep it beside the map, or plan from the bathymetry.")
            header = open_sources(str(path), choices.crs)[0]
            with open_file(str(path)) as file:
                return cls._from_bands(header.grid, file.read(), header.synthetic)
        return cls._from_bathymetry(source, choices)

    @classmethod
    def _from_bands(cls, grid: Grid, bands: np.ndarray, synthetic: bool) -> Ground:
        return cls(grid, bands[0], bands[1], bands[2], bands[3], bands[len(GROUND_BANDS) :], synthetic)

    @classmethod
    def _from_bathymetry(cls, raster: Any, choices: Choices) -> Ground:
        """The features are slope, ruggedness and position at three scales."""
        with open_stack(settle(raster, {}, choices, Purpose())) as stack, Workers() as pool:
            grid, (place, depths) = stack.base.grid, stack.heights()
            if depths.span is None:
                raise GeoprepError(f"{stack.base.name} has no data.")
            aligned = stack.on(grid)

            def block(window: Window) -> np.ndarray:
                around = window.grown(max(_WINDOWS) // 2)
                cells = aligned.read(around)[place] * np.float32(depths.upward_metres)
                heights = window.relative_to(around).of(cells)
                values = [0 * heights + 1]
                for width in _WINDOWS:
                    near = Neighbourhoods(
                        window.grown(width // 2).relative_to(around).of(cells), width, grid.cell_metres
                    )
                    values += [near.attribute(name) for name in ("slope", "ruggedness", "tpi")]
                return pooled_ground(np.stack(values), heights, grid)

            rows = [list(strip.blocks(_BLOCK, _BLOCK)) for strip in grid.whole.blocks(_BLOCK, grid.width)]
            bands = np.block([list(pool.in_order(block, row)) for row in rows])
        for band in bands[len(GROUND_BANDS) :]:  # on one scale, with cliffs tamed
            band[:] = np.arcsinh(band / (np.nanmean(np.abs(band)) + 1e-9))
            band /= np.nanstd(band) + 0.1
        return cls._from_bands(ground_product(grid, 0).grid, bands, stack.synthetic)

    @property
    def depths(self) -> tuple[np.ndarray, np.ndarray]:
        """The shallowest and deepest of each cell, positive down."""
        positive_down = Band("lowest", "height").under_water(self.lowest).sign == "down"
        return (self.lowest, self.highest) if positive_down else (-self.highest, -self.lowest)

    def metres(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The length of straight lines between (column, row) places."""
        start, end = np.broadcast_arrays(start, end)
        rows = np.linspace(-self.grid.height, 2 * self.grid.height, 64)
        middle = (start[..., 1] + end[..., 1]) / 2
        width, height = (np.interp(middle, rows, side) for side in self.grid.metres_per_cell(rows))
        return np.hypot((end - start)[..., 0] * width, (end - start)[..., 1] * height)
