"""`geoprep terrain`: slope, aspect and other attributes of a DEM."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from geoprep.bands import Band
from geoprep.raster.grid import Grid, Window
from geoprep.raster.options import RASTERS_DOC, Rasters, ReadsRasters
from geoprep.raster.settling.settle import Purpose
from geoprep.raster.stack import open_stack
from geoprep.raster.terrain import ATTRIBUTES, Neighbourhoods
from geoprep.raster.writing.blocks import deliver
from geoprep.raster.writing.products import Product
from geoprep.runtime.arguments import as_list
from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.options import Input, MayWrite, Scalable, command
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers

if TYPE_CHECKING:
    from xarray import DataArray

MOST_WINDOW = 1001
_ALIASES = {"aspect": ("northness", "eastness"), "bpi": ("tpi",), "tri": ("ruggedness",)}
_TASK_ROWS = 128  # small enough for a window's sums to stay in the processor's cache


@dataclass(frozen=True, kw_only=True)
class TerrainOptions(MayWrite, ReadsRasters, Scalable):
    dem: Input[Rasters] = field(kw_only=False, doc=RASTERS_DOC)
    layer: str | Sequence[str] = field(
        default=ATTRIBUTES,
        doc="Any of slope, northness, eastness (or aspect for both), curvature, roughness, ruggedness, tpi (or bpi) "
        "and hillshade.",
    )
    scale: int | Sequence[int] = field(
        default=3, doc="Window widths in cells. Even ones are rounded up; the least is 3."
    )


@command(TerrainOptions)
def terrain(options: TerrainOptions) -> Path | DataArray | Size:
    """Compute one band, such as `slope_3`, for each layer and scale.

    Returns:
        The path of the COG at `out`, or a DataArray without it.

    Examples:
        >>> geoprep.terrain("bathy.tif", layer=["slope", "tpi"], scale=9).attrs["long_name"]
        ('slope_9', 'tpi_9')
    """
    for name in as_list(options.layer):
        require_choice("--layer", name.lower(), [*ATTRIBUTES, *_ALIASES])
    names = list(
        dict.fromkeys(part for name in as_list(options.layer) for part in _ALIASES.get(name.lower(), [name.lower()]))
    )
    for width in as_list(options.scale):
        require_range("--scale", width, 1, MOST_WINDOW)
    windows = list(dict.fromkeys(max(3, width | 1) for width in as_list(options.scale)))
    with (
        open_stack([options.settled(options.dem, Purpose())]) as stack,
        Workers(options.workers, options.scheduler) as pool,
    ):
        grid, (number_of_heights, band) = stack.base.grid, stack.heights()
        _require_known_cells(stack.base.name, grid)
        aligned, rim, to_metres = stack.on(grid), max(windows) // 2, np.float32(band.upward_metres)

        def compute(block: Window) -> np.ndarray:
            around = block.grown(rim)
            heights = aligned.read(around)[number_of_heights] * to_metres
            cells = np.empty((len(names), len(windows), block.height, block.width), np.float32)
            for part in block.blocks(max(_TASK_ROWS, 8 * rim), block.width):
                cell = grid.metres_per_cell(np.arange(part.top, part.bottom)[:, None] + 0.5)
                for number, width in enumerate(windows):
                    near = Neighbourhoods(part.grown(width // 2).relative_to(around).of(heights), width, cell)
                    for place, name in enumerate(names):
                        part.relative_to(block).of(cells)[place, number] = near.attribute(name)
            return cells.reshape(-1, block.height, block.width)

        bands = [f"{name}_{width}" for name in names for width in windows]
        product = Product(grid, bands, synthetic=stack.synthetic, declared=[Band(name) for name in bands])
        output = options.output and options.output.reading(stack.source_names)
        return deliver(product, compute, output, pool, options.dry_run)


def _require_known_cells(name: str, grid: Grid) -> None:
    if grid.crs is None and max(grid.res) < 0.1 and np.abs(grid.bounds[1::2]).max() <= 90:
        raise GeoprepError(
            f"{name} has no CRS, and its cells of {grid.res[0]:.3g} may be degrees, so slopes are unknown. "
            "Give --raster-crs EPSG:4326, or any CRS in metres if that is its unit."
        )
