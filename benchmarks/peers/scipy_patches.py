"""The fastest plain script for patches: read the whole raster, interpolate with SciPy, write with zarr.

Usage: python scipy_patches.py RASTER POINTS.csv OUT.zarr [lz4]
"""

import sys

import numpy as np
import pandas as pd
import rasterio
import zarr
from scipy.ndimage import map_coordinates


def cut(raster: str, points: str, out: str, codec: str = "default") -> None:
    table = pd.read_csv(points)
    with rasterio.open(raster) as dataset:
        depth = dataset.read(1, masked=True).filled(np.nan)
        t = dataset.transform
    column, row = (table["x"].to_numpy() - t.c) / t.a, (table["y"].to_numpy() - t.f) / t.e
    offsets, patches = np.arange(32) - 16.0, np.empty((len(table), 1, 32, 32), np.float32)
    for start in range(0, len(table), 1024):
        part = slice(start, start + 1024)
        places = np.broadcast_arrays(row[part, None, None] + offsets[:, None], column[part, None, None] + offsets)
        patches[part, 0] = map_coordinates(depth, places, order=1, cval=np.nan)
    lz4 = {"chunks": (1024, 1, 32, 32), "compressors": zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")}
    zarr.create_array(out, data=patches, overwrite=True, **(lz4 if codec == "lz4" else {}))


if __name__ == "__main__":
    cut(*sys.argv[1:])
