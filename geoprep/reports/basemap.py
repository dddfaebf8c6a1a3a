"""A hillshade to draw samples on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.crs import parse_crs
from geoprep.raster.grid import Grid
from geoprep.raster.mosaic import open_mosaic
from geoprep.raster.reading.opening import open_sources
from geoprep.reports.charts import new_axes
from geoprep.reports.gallery import hillshade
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
        paths = [
            name if is_url(name) or Path(name).exists() else str(store.path.parent / Path(name).name)
            for name in header.sources
        ]
        try:
            sources = open_sources(paths, header.options.get("raster_crs"))
            if sources[0].grid.crs is None:
                sources = open_sources(paths, header.crs)
            with open_mosaic(sources) as mosaic:
                heights = Aligned(mosaic, grid, default_method(mosaic, grid)).read(grid.whole, keep=False)[0]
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
        axes.locator_params(nbins=4)
        axes.tick_params(axis="y", labelrotation=90)
        for label in axes.get_yticklabels():
            label.set_verticalalignment("bottom")  # clear of the other axis
        return figure, axes

    def draw(self, axes: Axes, cells: np.ndarray, **style: Any) -> AxesImage:
        """An image that covers the grid."""
        west, south, east, north = self.grid.bounds
        return axes.imshow(cells, extent=(west, east, south, north), aspect=axes.get_aspect(), **style)
