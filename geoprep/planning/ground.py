"""What the planner knows of the seabed: from a map's ground layer, or from bathymetry alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from geoprep.limits import DRYING_HEIGHT
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.handles import open_file
from geoprep.raster.reading.opening import open_sources
from geoprep.raster.settling.choices import Choices
from geoprep.raster.settling.settle import Purpose, settle
from geoprep.raster.stack import open_stack
from geoprep.raster.terrain import Neighbourhoods
from geoprep.results.map import GROUND_BANDS, Map, ground_product, least_cell, pooled_ground, with_far_rim
from geoprep.runtime.arguments import as_list, display_name
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.workers import Workers

_WINDOWS, _BLOCK = (5, 15, 33), 512


@dataclass(frozen=True)
class Ground:
    """Each cell stands for several of the raster's, and has their extremes."""

    grid: Grid
    shallowest: np.ndarray  # metres, positive down
    deepest: np.ndarray
    charted: np.ndarray  # all of it has data
    steepest: np.ndarray | None  # degrees; maps of release 1 lack it
    need: np.ndarray  # how much a label there is wanted
    features: np.ndarray  # (feature, row, column)
    labels: np.ndarray  # (column, row) of those that the model has
    synthetic: bool

    @classmethod
    def of(cls, source: Any, choices: Choices, least_depth: float) -> Ground:
        is_map = not hasattr(source, "dims") and not isinstance(source, list | tuple) and Map.is_at(source)
        grid, bands, sign, labels, synthetic = (_of_map if is_map else _of_bathymetry)(source, choices)
        lowest, highest = bands["lowest"], bands["highest"]
        down = (sign or _evident_sign(lowest, highest, least_depth, display_name(as_list(source)[0]))) == "down"
        features = np.stack([cells for name, cells in bands.items() if name not in GROUND_BANDS])
        depths = (lowest, highest) if down else (-highest, -lowest)
        places = np.column_stack(grid.to_cells(*np.reshape(labels, (-1, 2)).T))
        return cls(
            grid, *depths, bands["coverage"] == 1, bands.get("steepest"), bands["need"], features, places, synthetic
        )

    @cached_property
    def _sizes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = np.linspace(0, self.grid.height, 64)
        return rows, *self.grid.metres_per_cell(rows)

    def cell_metres(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        known, widths, heights = self._sizes
        return np.interp(rows, known, widths), np.interp(rows, known, heights)

    def metres(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The length of straight lines between (column, row) places."""
        width, height = self.cell_metres((start[..., 1] + end[..., 1]) / 2)
        return np.hypot((end - start)[..., 0] * width, (end - start)[..., 1] * height)


type _Read = tuple[Grid, dict[str, np.ndarray], str, list[list[float]], bool]  # with the sign, labels and "synthetic"


def _of_map(source: Any, choices: Choices) -> _Read:
    made, kinds = Map(source), [str(kind).rpartition("=")[2] for kind in as_list(choices.kind)]
    if not made.has("ground") or made.facts.heights_point == "nowhere":
        raise GeoprepError(
            f"{source} has no depths in {made.layer('ground').name} beside it. Plan from the bathymetry."
        )
    if as_list(choices.nodata) or choices.z_unit or choices.negate or set(kinds) - {"depth", "elevation"}:
        raise GeoprepError(f"{source} is a map, so only --raster-crs and --kind depth or elevation apply to it.")
    header = open_sources(str(made.layer("ground")), choices.crs)[0]
    with open_file(str(made.layer("ground"))) as file:
        bands = dict(zip(file.descriptions, file.read(), strict=True))
    sign = made.facts.heights_point or ("down" if "depth" in kinds else "up" if kinds else "")
    return header.grid, bands, sign, made.facts.samples, header.synthetic


def _of_bathymetry(raster: Any, choices: Choices) -> _Read:
    """The features are slope, ruggedness and position at three scales."""
    with open_stack(settle(raster, {}, choices, Purpose())) as stack, Workers() as pool:
        grid, (place, depths) = stack.base.grid, stack.heights()
        if depths.span is None:
            raise GeoprepError(f"{stack.base.name} has no data.")
        aligned = stack.on(grid)

        def block(window: Window) -> np.ndarray:
            around = window.grown(max(_WINDOWS) // 2)
            cells = aligned.read(around)[place] * np.float32(depths.upward_metres)
            values, cell = [0 * window.relative_to(around).of(cells) + 1], least_cell(grid, window)
            for width in _WINDOWS:
                near = Neighbourhoods(window.grown(width // 2).relative_to(around).of(cells), width, tuple(cell))
                values += [near.attribute(name) for name in ("slope", "ruggedness", "tpi")]
            return pooled_ground(np.stack(values), with_far_rim(window).relative_to(around).of(cells), grid, cell)

        rows = [list(strip.blocks(_BLOCK, _BLOCK)) for strip in grid.whole.blocks(_BLOCK, grid.width)]
        bands = np.block([list(pool.in_order(block, row)) for row in rows])
    for band in bands[len(GROUND_BANDS) :]:  # on one scale, with cliffs tamed
        band[:] = np.arcsinh(band / (np.nanmean(np.abs(band)) + 1e-9))
        band /= np.nanstd(band) + 0.1
    product = ground_product(grid, len(bands) - len(GROUND_BANDS))
    return product.grid, dict(zip(product.bands, bands, strict=True)), "up" if depths.sign else "", [], stack.synthetic


def _evident_sign(lowest: np.ndarray, highest: np.ndarray, least_depth: float, name: str) -> str:
    """Down if the negative values can only be drying flats; up if they outnumber or outreach the positive ones."""
    below, above = -float(np.nanmin(lowest)), float(np.nanmax(highest))
    if below >= above or np.sum(highest < 0) > np.sum(lowest > 0):
        return "up"
    if below <= min(DRYING_HEIGHT, least_depth):
        return "down"
    raise GeoprepError(
        f"{name} runs from {-below:.4g} to {above:.4g} m and does not say which side of zero is the sea. Give "
        "--kind elevation if depths are negative, or --kind depth if they are positive."
    )
