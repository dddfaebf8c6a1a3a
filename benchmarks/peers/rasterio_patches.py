"""The usual script for a few patches: one windowed read each, blended by hand.

Usage: python rasterio_patches.py RASTER POINTS.csv OUT.zarr
"""

import sys

import numpy as np
import pandas as pd
import rasterio
import zarr


def cut(raster: str, points: str, out: str) -> None:
    table = pd.read_csv(points)
    patches = np.empty((len(table), 1, 32, 32), np.float32)
    with rasterio.open(raster) as dataset:
        t = dataset.transform
        for patch, x, y in zip(patches, table["x"], table["y"], strict=True):
            left, across = divmod((x - t.c) / t.a - 16, 1)
            top, down = divmod((y - t.f) / t.e - 16, 1)
            cells = dataset.read(1, window=((top, top + 33), (left, left + 33)))
            cells[cells == dataset.nodata] = np.nan
            rows = cells[:-1] * (1 - down) + cells[1:] * down
            patch[0] = rows[:, :-1] * (1 - across) + rows[:, 1:] * across
    zarr.create_array(out, data=patches, overwrite=True)


if __name__ == "__main__":
    cut(*sys.argv[1:])
