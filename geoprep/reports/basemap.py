"""A hillshade with a scale bar and its CRS, to draw samples and maps on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geoprep.bands import height_index
from geoprep.raster.crs import crs_name, parse_crs
from geoprep.raster.grid import Grid
from geoprep.raster.settling.choices import Choices
from geoprep.raster.settling.settle import Purpose, settle
from geoprep.raster.stack import open_stack
from geoprep.reports.charts import new_axes, short
from geoprep.reports.gallery import hillshade
from geoprep.runtime.arguments import as_list
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import is_url
from geoprep.store.reader import Store

_SIDE = 900


@dataclass(frozen=True)
class Basemap:
    grid: Grid
    shade: np.ndarray | None

    @classmethod
    def around(cls, store: Store) -> Basemap:
        """Shaded from the store's rasters if they are still where they were, or beside the store."""
        header, x, y = store.header, store["x"], store["y"]
        assert header.cell_size
        cell = np.array(header.cell_size)
        extent = np.array([np.ptp(x), np.ptp(y)])
        margin = header.footprint * cell + 0.04 * (extent / cell).max() * cell
        res = cell * max(1, ((extent + 2 * margin) / cell).max() / _SIDE)
        bounds = (x.min() - margin[0], y.min() - margin[1], x.max() + margin[0], y.max() + margin[1])
        grid = Grid.covering(parse_crs(header.crs), bounds, (res[0], res[1]))
        layers = {Path(name).name for names in header.options.get("layer", {}).values() for name in as_list(names)}
        sources = [name for name in header.sources if Path(name).name not in layers] or header.sources
        return cls.shaded(grid, sources, header.options, store.path.parent)

    @classmethod
    def shaded(cls, grid: Grid, sources: Sequence[str], options: Mapping[str, Any], folder: Path) -> Basemap:
        """From rasters, read with the options that were recorded, if they are where they were or in a folder."""
        paths = [name if is_url(name) or Path(name).exists() else str(folder / Path(name).name) for name in sources]
        gaps = [value for value in as_list(options.get("nodata")) if "=" not in str(value)]
        choices = Choices(options.get("raster_crs"), nodata=gaps, kind="1=height")
        try:
            raster = settle(paths, {}, choices, Purpose(needs_unit=False))
            if raster[0].sources[0].grid.crs is None:
                raster = settle(paths, {}, replace(choices, crs=grid.crs), Purpose(needs_unit=False))
            with open_stack(raster) as stack:
                place = height_index(stack.bands) or 0
                heights = stack.on(grid).read(grid.whole, keep=False)[place] * stack.bands[place].upward_metres
        except GeoprepError:
            return cls(grid, None)
        return cls(grid, hillshade(heights, grid.cell_metres))

    def axes(self) -> tuple[Figure, Axes]:
        west, south, east, north = self.grid.bounds
        width, height = np.array(self.grid.cell_metres) * (self.grid.width, self.grid.height)
        across = 11 if width > 2 * height else 5.4
        figure, axes = new_axes(across, float(np.clip((across - 0.8) * height / width, 2, 6)) + 1.1)
        if self.shade is not None:
            self.draw(axes, self.shade, cmap="gray", vmin=-0.3, vmax=1.1)
        axes.set(xlim=(west, east), ylim=(south, north), aspect=(height / (north - south)) / (width / (east - west)))
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params("x", nbins=int(np.clip(5 * width / height, 1, 4)))
        axes.locator_params("y", nbins=int(np.clip(5 * height / width, 1, 4)))
        axes.tick_params(axis="y", labelrotation=90)
        for label in axes.get_yticklabels():
            label.set_verticalalignment("bottom")  # clear of the other axis
        axes.set_xlabel(short(crs_name(self.grid.crs), 60), loc="right", color="#55626f")
        metres = round_below(width / 4)
        text = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
        bar = AnchoredSizeBar(axes.transData, metres * (east - west) / width, text, "lower left", 0.4, 0.3, 3)
        bar.patch.set(alpha=0.8, linewidth=0)
        axes.add_artist(bar)
        return figure, axes

    def draw(self, axes: Axes, cells: np.ndarray, **style: Any) -> AxesImage:
        """An image that covers the grid."""
        west, south, east, north = self.grid.bounds
        return axes.imshow(cells, extent=(west, east, south, north), aspect=axes.get_aspect(), **style)


def round_below(length: float) -> float:
    """
    >>> round_below(730), round_below(0.31)
    (500.0, 0.2)
    """
    power = 10.0 ** np.floor(np.log10(length))
    return float(max(step * power for step in (1, 2, 5) if step * power <= length))
