"""A map's classes as polygons."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import rasterio.features
import shapely.geometry

from geoprep.results.map import Map
from geoprep.tables.geopackages import write_geopackage

_LEAST_CELLS, _BLOCK, _POLYGONS_AT_ONCE = 9, 2048, 20_000


def write_polygons(of: Map, min_area: float | None, scratch: Path) -> None:
    """A patch under `min_area` hectares joins its largest neighbour, or is left out if it has none."""
    cell = math.prod(of.source.grid.cell_metres) / 1e4
    least = _LEAST_CELLS if min_area is None else max(1, math.ceil(min_area / cell - 1e-6))
    with rasterio.open(of.path) as classes:
        layout = {key: classes.profile[key] for key in ("width", "height", "dtype", "crs", "transform")}
        layout |= {"count": 2, "compress": "deflate", "interleave": "band", "tiled": True}
        with rasterio.open(scratch / "sieved.tif", "w", "GTiff", **layout) as file:
            whole = of.source.grid.whole
            for block in whole.blocks(_BLOCK, _BLOCK):
                around = block.grown(min(4 * least, _BLOCK // 2)).overlap(whole) or block
                codes = classes.read(1, window=around.ranges)
                known = codes != classes.nodata
                if 1 < least < codes.size:
                    codes = rasterio.features.sieve(codes, least, mask=known)
                file.write(block.relative_to(around).of(np.stack([codes, known])), window=block.ranges)
    with rasterio.open(scratch / "sieved.tif") as file:  # GDAL traces a band line by line, so no polygon is cut
        shapes = rasterio.features.shapes(rasterio.band(file, 1), rasterio.band(file, 2))
        write_geopackage(of.layer("polygons"), (("classes", frame) for frame in _frames(of, shapes, least)))


def _frames(of: Map, shapes: Iterator[tuple[dict, float]], least: int) -> Iterator[geopandas.GeoDataFrame]:
    grid, names = of.source.grid, dict(zip(of.legend.values, of.legend.names, strict=True))
    for some in itertools.batched(shapes, _POLYGONS_AT_ONCE, strict=False):
        columns = {"code": [int(code) for _, code in some], "class": [names[int(code)] for _, code in some]}
        outlines = np.array([shapely.geometry.shape(shape) for shape, _ in some])
        large = shapely.area(outlines) > (least - 0.5) * math.prod(grid.res)
        yield geopandas.GeoDataFrame(columns, geometry=outlines, crs=grid.crs)[large]
