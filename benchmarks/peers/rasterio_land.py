"""The usual rasterio scripts for land: warp a whole raster on two threads, and cut tile pairs through a WarpedVRT.

Usage: python rasterio_land.py SOURCE LIKE OUT.tif mode|bilinear
"""

import itertools
import sys
from typing import Any

import numpy as np
import rasterio
from rasterio.vrt import WarpedVRT
from rasterio.warp import Resampling, reproject

NMD5 = np.full(256, 255, np.uint8)
NMD5[111:129], NMD5[2], NMD5[[3, 41, 42]], NMD5[51:54], NMD5[61:63] = 0, 1, 2, 3, 4


def warp(cells: np.ndarray, source: Any, like: Any, method: str) -> np.ndarray:
    cells, nodata = (NMD5[cells], 255) if method == "mode" else (cells, source.nodata)
    out = np.empty(like.shape, cells.dtype)
    grids = {
        "src_transform": source.transform,
        "src_crs": source.crs,
        "dst_transform": like.transform,
        "dst_crs": like.crs,
    }
    reproject(cells, out, src_nodata=nodata, dst_nodata=nodata, resampling=Resampling[method], num_threads=2, **grids)
    return out


def warp_file(path: str, like_path: str, out: str, method: str) -> None:
    with rasterio.open(path) as source, rasterio.open(like_path) as like:
        cells = warp(source.read(1), source, like, method)
        options = {
            "compress": "deflate",
            "level": 1,
            "num_threads": 2,
            "predictor": "no" if method == "mode" else "yes",
        }
        options["overview_resampling"] = "mode" if method == "mode" else "average"
        nodata = 255 if method == "mode" else source.nodata
        with rasterio.open(
            out, "w", "COG", *like.shape[::-1], 1, like.crs, like.transform, cells.dtype, nodata, **options
        ) as file:
            file.write(cells, 1)


def tiles(dem: str, cover: str, out: str, count: int) -> None:
    import zarr

    store = zarr.open_group(out, mode="w")
    lz4 = zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
    arrays = [
        store.create_array(name, shape=(count, 100, 100), chunks=(100, 100, 100), dtype=dtype, compressors=lz4)
        for name, dtype in (("image", "float32"), ("mask", "uint8"))
    ]
    with rasterio.open(dem) as heights, rasterio.open(cover) as codes:
        grid = {"crs": codes.crs, "transform": codes.transform, "width": codes.width, "height": codes.height}
        corners = itertools.product(range(0, codes.height - 99, 100), range(0, codes.width - 99, 100))
        with WarpedVRT(heights, resampling=Resampling.bilinear, **grid) as warped:
            for start in range(0, count, 100):
                windows = [((top, top + 100), (left, left + 100)) for top, left in itertools.islice(corners, 100)]
                arrays[0][start : start + 100] = np.stack([warped.read(1, window=window) for window in windows])
                arrays[1][start : start + 100] = np.stack([NMD5[codes.read(1, window=window)] for window in windows])


if __name__ == "__main__":
    warp_file(*sys.argv[1:])
