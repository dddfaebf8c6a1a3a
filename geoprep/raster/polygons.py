"""Polygons burnt onto a grid, window by window. A cell takes the polygon that holds its centre."""

from typing import Any

import numpy as np
import rasterio.features
import shapely

from geoprep.raster.crs import crs_name, parse_crs
from geoprep.raster.grid import Grid, Window, describe_bounds
from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError
from geoprep.tables.reading import read_table
from geoprep.tables.table import Table


def read_polygons(source: Any) -> Table:
    """A vector file, a GeoDataFrame or GeoSeries, or one shapely geometry."""
    import geopandas

    if isinstance(source, shapely.Geometry):
        source = geopandas.GeoSeries([source])
    table = read_table(source.to_frame("geometry") if isinstance(source, geopandas.GeoSeries) else source)
    if table.geometry is None or not table.geometry.geom_type.str.contains("Polygon").any():
        raise GeoprepError(f"{display_name(source)} holds no polygons.")
    return table


class Polygons:
    def __init__(self, table: Table, grid: Grid, codes: np.ndarray | None = None, fill: int = 0) -> None:
        """Without a CRS, the polygons are taken to be in the grid's. Later polygons cover earlier ones."""
        self.grid, self._fill = grid, fill
        own = parse_crs(table.geometry.crs)
        shapes = table.geometry.to_numpy()
        west, south, east, north = shapely.total_bounds(shapes)
        # Long edges bend in another CRS.
        shapes = shapely.segmentize(shapes, max(east - west, north - south) / 1000)

        def to_grid(places: np.ndarray) -> np.ndarray:
            return np.column_stack(grid.cells_of(places[:, 0], places[:, 1], own or grid.crs))

        self._shapes = shapely.transform(shapes, to_grid)
        self._codes = np.ones(len(shapes), np.uint8) if codes is None else codes
        self._tree = shapely.STRtree(self._shapes)
        if not len(self._under(grid.whole)):
            raise GeoprepError(
                f"{table.name} ({describe_bounds((west, south, east, north))}, {crs_name(own)}) does not overlap the "
                f"raster ({describe_bounds(grid.bounds)}, {crs_name(grid.crs)}). Check the files and their CRSs."
            )

    def _under(self, window: Window) -> np.ndarray:
        return np.sort(self._tree.query(shapely.box(window.left, window.top, window.right, window.bottom)))

    @property
    def extent(self) -> Window:
        """The cells of the grid that the polygons' bounds touch."""
        left, top, right, bottom = np.round(shapely.total_bounds(self._shapes[self._under(self.grid.whole)]), 6)
        top, left = int(np.floor(top)), int(np.floor(left))
        return (
            Window(top, left, int(np.ceil(bottom)) - top, int(np.ceil(right)) - left).overlap(self.grid.whole)
            or self.grid.whole
        )

    def wholly_inside(self) -> np.ndarray:
        """Which cells of the grid lie inside the polygons, edges and all."""
        outline = shapely.union_all(shapely.make_valid(self._shapes[self._under(self.grid.whole)])).buffer(0).boundary
        crossed = rasterio.features.rasterize([outline], (self.grid.height, self.grid.width), all_touched=True)
        return (self.read(self.grid.whole)[0] != self._fill) & (crossed == 0)

    def read(self, window: Window) -> np.ndarray:
        """uint8 (1, row, column); the fill value outside all polygons and outside the grid."""
        out = np.full((1, window.height, window.width), self._fill, np.uint8)
        inside = window.overlap(self.grid.whole)
        found = self._under(inside) if inside else np.empty(0, int)
        if inside and len(found):
            inside.relative_to(window).of(out)[0] = rasterio.features.rasterize(
                zip(self._shapes[found], self._codes[found].tolist(), strict=True),
                (inside.height, inside.width),
                fill=self._fill,
                transform=rasterio.Affine(1, 0, inside.left - 1e-9, 0, 1, inside.top - 1e-9),
                dtype="uint8",
            )
        return out
