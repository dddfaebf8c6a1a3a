"""A map's classes as polygons."""

from collections.abc import Iterator

import geopandas
import rasterio
import rasterio.features
import shapely.geometry

from geoprep.results.map import Map
from geoprep.tables.geopackages import write_geopackage

_BLOCK = 4096  # polygons are cut at the edges of these, which bounds the memory


def write_polygons(of: Map) -> None:
    write_geopackage(of.layer("polygons"), (("classes", frame) for frame in _polygons_by_block(of)))


def _polygons_by_block(of: Map) -> Iterator[geopandas.GeoDataFrame]:
    grid, legend = of.source.grid, of.legend
    names = dict(zip(legend.values, legend.names, strict=True))
    with rasterio.open(of.path) as file:
        for block in grid.whole.blocks(_BLOCK, _BLOCK):
            codes = file.read(1, window=block.ranges)
            shapes = list(rasterio.features.shapes(codes, codes != file.nodata, transform=grid.cut(block).transform))
            columns = {"code": [int(code) for _, code in shapes], "class": [names[int(code)] for _, code in shapes]}
            if shapes:
                geometry = [shapely.geometry.shape(shape) for shape, _ in shapes]
                yield geopandas.GeoDataFrame(columns, geometry=geometry, crs=grid.crs)
