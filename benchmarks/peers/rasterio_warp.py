"""Warps with rasterio on two threads: a whole raster to a COG as geoprep writes it, or strips to tile pairs.

Usage: python rasterio_warp.py file SOURCE LIKE OUT.tif mode|bilinear
       python rasterio_warp.py tiles DEM COVER OUT.zarr
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import rasterio
from rasterio.warp import Resampling, reproject

NMD5 = np.full(256, 255, np.uint8)
NMD5[111:129], NMD5[2], NMD5[[3, 41, 42]], NMD5[51:54], NMD5[61:63] = 0, 1, 2, 3, 4
TILE, STRIP = 100, 1000


def five_classes(codes: np.ndarray) -> np.ndarray:
    import cv2  # several times faster than indexing the table

    return cv2.LUT(codes, NMD5)


def warp(cells: np.ndarray, source: Any, like: Any, method: str) -> np.ndarray:
    cells, nodata = (five_classes(cells), 255) if method == "mode" else (cells, source.nodata)
    return reproject(
        cells,
        np.empty(like.shape, cells.dtype),
        src_transform=source.transform,
        src_crs=source.crs,
        src_nodata=nodata,
        dst_transform=like.transform,
        dst_crs=like.crs,
        dst_nodata=nodata,
        resampling=Resampling[method],
        num_threads=2,
    )[0]


def warp_file(path: str, like_path: str, out: str, method: str) -> None:
    with rasterio.open(path, num_threads=2) as source, rasterio.open(like_path) as like:
        cells = warp(source.read(1), source, like, method)
        grid = (*like.shape[::-1], 1, like.crs, like.transform)
        if method == "mode":
            options = {"nodata": 255, "predictor": "no", "overview_resampling": "mode"}
        else:
            options = {"nodata": source.nodata, "predictor": "yes", "overview_resampling": "average"}
    with rasterio.open(
        out, "w", "COG", *grid, cells.dtype, compress="deflate", level=1, num_threads=2, **options
    ) as file:
        file.write(cells, 1)


def tiles(dem: str, cover: str, out: str) -> None:
    """Row by row. The cover's sides must be whole numbers of strips."""
    import zarr

    with rasterio.open(cover) as codes:
        height, width = codes.shape
    across = width // TILE
    layout = {"shape": (height // TILE * across, TILE, TILE), "chunks": (across, TILE, TILE)}
    store, lz4 = zarr.open_group(out, mode="w"), zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
    images = store.create_array("image", dtype="float32", compressors=lz4, **layout)
    masks = store.create_array("mask", dtype="uint8", compressors=lz4, **layout)

    def cut(top: int) -> None:
        with rasterio.open(dem) as heights, rasterio.open(cover) as codes:
            window = ((top, top + STRIP), (0, width))
            grid = {"dst_transform": codes.window_transform(window), "dst_crs": codes.crs, "dst_nodata": np.nan}
            image = np.empty((STRIP, width), np.float32)
            reproject(rasterio.band(heights, 1), image, resampling=Resampling.bilinear, **grid)
            mask = five_classes(codes.read(1, window=window))
        part = slice(top // TILE * across, (top + STRIP) // TILE * across)
        for array, strip in ((images, image), (masks, mask)):
            array[part] = strip.reshape(-1, TILE, across, TILE).swapaxes(1, 2).reshape(-1, TILE, TILE)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(cut, range(0, height, STRIP)))


if __name__ == "__main__":
    {"file": warp_file, "tiles": tiles}[sys.argv[1]](*sys.argv[2:])
