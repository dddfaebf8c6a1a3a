"""Polygons burnt onto a grid, window by window. A cell takes the smallest polygon that holds its centre."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import rasterio.features
import shapely

from geoprep.raster.crs import crs_name, parse_crs
from geoprep.raster.grid import Grid, Window, describe_bounds
from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.progress import log
from geoprep.tables.reading import read_table
from geoprep.tables.table import Table
from geoprep.tables.vectors import holding


def read_polygons(source: Any) -> Table:
    """A vector file, a GeoDataFrame or GeoSeries, or one shapely geometry."""
    import geopandas

    if isinstance(source, shapely.Geometry):
        source = geopandas.GeoSeries([source])
    frame = source.to_frame("geometry") if isinstance(source, geopandas.GeoSeries) else source
    table = read_table(frame, shape="Polygon")
    if table.geometry is None or not (kept := holding(table, "Polygon")).any():
        raise GeoprepError(f"{display_name(source)} holds no polygons.")
    if not kept.all():
        log.warning("%s: left out %d of %d features, which have no polygon.", table.name, (~kept).sum(), len(kept))
    return replace(table, frame=table.frame[kept], geometry=table.geometry[kept])


def _repaired(shapes: np.ndarray) -> np.ndarray:
    """All the ground that each outline encloses, even where it crosses itself, and no lines or points."""
    shapes = shapes.copy()
    for index in np.flatnonzero(shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapely.get_parts(shapes[index]))
        shapes[index] = shapely.MultiPolygon([part for part in parts if part.geom_type == "Polygon"])
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    return shapes


def _in_cells(table: Table, grid: Grid) -> np.ndarray:
    """Without a CRS, the polygons are taken to be in the grid's."""
    own = parse_crs(table.geometry.crs)
    shapes = _repaired(table.geometry.to_numpy())
    if shapely.is_empty(shapes).all():
        raise GeoprepError(f"The polygons of {table.name} enclose no ground.")
    west, south, east, north = shapely.total_bounds(shapes)

    def to_grid(places: np.ndarray) -> np.ndarray:
        return np.column_stack(grid.cells_of(places[:, 0], places[:, 1], own or grid.crs))

    # Long edges bend in another CRS.
    shapes = shapely.transform(shapely.segmentize(shapes, max(east - west, north - south) / 1000), to_grid)
    if not len(shapely.STRtree(shapes).query(shapely.box(0, 0, grid.width, grid.height))):
        raise GeoprepError(
            f"{table.name} ({describe_bounds((west, south, east, north))}, {crs_name(own)}) does not overlap the "
            f"raster ({describe_bounds(grid.bounds)}, {crs_name(grid.crs)}). Check the files and their CRSs."
        )
    return shapes


class Polygons:
    def __init__(
        self, tables: Table | Sequence[Table], grid: Grid, codes: np.ndarray | None = None, fill: int = 0
    ) -> None:
        """`codes` has one for each polygon; a negative one leaves it out. Of two of one size, the later lies on top."""
        self.grid, self._fill = grid, fill
        shapes = np.concatenate(
            [_in_cells(table, grid) for table in ([tables] if isinstance(tables, Table) else tables)]
        )
        codes = np.ones(len(shapes), np.uint8) if codes is None else codes
        shapes, features = shapely.get_parts(shapes, return_index=True)  # a small part of a large feature lies on top
        codes = codes[features]
        order = np.argsort(-shapely.area(shapes).astype(np.float32), kind="stable")
        order = order[codes[order] >= 0]
        self._shapes, self._codes = shapes[order], codes[order]
        self._tree = shapely.STRtree(self._shapes)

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

    def read(self, window: Window, beneath: np.ndarray | None = None) -> np.ndarray:
        """uint8 (1, row, column). Outside all polygons and outside the grid: what is beneath, or the fill value."""
        out = np.full((1, window.height, window.width), self._fill, np.uint8) if beneath is None else beneath.copy()
        inside = window.overlap(self.grid.whole)
        found = self._under(inside) if inside else np.empty(0, int)
        if inside and len(found):
            part = inside.relative_to(window).of(out)
            part[0] = rasterio.features.rasterize(
                zip(self._shapes[found], self._codes[found].tolist(), strict=True),
                out=np.ascontiguousarray(part[0]),
                transform=rasterio.Affine(1, 0, inside.left - 1e-9, 0, 1, inside.top - 1e-9),
            )
        return out
