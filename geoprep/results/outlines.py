"""A map's classes as polygons."""

import geopandas
import rasterio
import rasterio.features
import shapely.geometry

from geoprep.results.map import Map

_BLOCK = 4096  # polygons are cut at the edges of these, which bounds the memory


def write_polygons(of: Map) -> None:
    grid, legend = of.source.grid, of.legend
    names = dict(zip(legend.values, legend.names, strict=True))
    with rasterio.open(of.path) as file:
        for block in grid.whole.blocks(_BLOCK, _BLOCK):
            codes = file.read(1, window=block.ranges)
            shapes = list(rasterio.features.shapes(codes, codes != file.nodata, transform=grid.cut(block).transform))
            columns = {"code": [int(code) for _, code in shapes], "class": [names[int(code)] for _, code in shapes]}
            if shapes:
                frame = geopandas.GeoDataFrame(
                    columns, geometry=[shapely.geometry.shape(s) for s, _ in shapes], crs=grid.crs
                )
                frame.to_file(of.layer("polygons"), layer="classes", mode="a" if of.layer("polygons").exists() else "w")
