"""A few patches: one windowed read each, blended by hand, on two threads.

Usage: python rasterio_patches.py RASTER POINTS.csv OUT.zarr
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import rasterio
import zarr


def read(raster: str, places: np.ndarray) -> np.ndarray:
    patches = np.empty((len(places), 1, 32, 32), np.float32)
    with rasterio.open(raster) as dataset:
        t = dataset.transform
        for patch, (x, y) in zip(patches, places, strict=True):
            left, across = divmod((x - t.c) / t.a - 16, 1)
            top, down = divmod((y - t.f) / t.e - 16, 1)
            cells = dataset.read(1, window=((top, top + 33), (left, left + 33)))
            cells[cells == dataset.nodata] = np.nan
            rows = cells[:-1] * (1 - down) + cells[1:] * down
            patch[0] = rows[:, :-1] * (1 - across) + rows[:, 1:] * across
    return patches


def cut(raster: str, points: str, out: str) -> None:
    halves = np.array_split(pd.read_csv(points)[["x", "y"]].to_numpy(), 2)
    with ThreadPoolExecutor(2) as pool:
        patches = np.concatenate(list(pool.map(read, (raster, raster), halves)))
    lz4 = zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
    zarr.create_array(out, data=patches, chunks=patches.shape, compressors=lz4, overwrite=True)


if __name__ == "__main__":
    cut(*sys.argv[1:])
