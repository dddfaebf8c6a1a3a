"""The fastest plain script for patches: read the whole raster, interpolate with SciPy, write with zarr.

Usage: python scipy_patches.py RASTER|FOLDER POINTS.csv OUT.zarr [lz4]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import zarr
from rasterio.merge import merge
from scipy.ndimage import map_coordinates


def read(raster: str) -> tuple[np.ndarray, rasterio.Affine]:
    if Path(raster).is_dir():
        return merge(sorted(Path(raster).glob("*.tif")), nodata=np.nan)
    with rasterio.open(raster) as dataset:
        return dataset.read(masked=True, out_dtype="float32").filled(np.nan), dataset.transform


def cut(raster: str, points: str, out: str, codec: str = "default") -> None:
    table, (bands, t) = pd.read_csv(points), read(raster)
    column, row = (table["x"].to_numpy() - t.c) / t.a, (table["y"].to_numpy() - t.f) / t.e
    offsets = np.arange(32) - 16.0
    patches = np.empty((len(table), len(bands), 32, 32), np.float32)
    for start in range(0, len(table), 1024):
        part = slice(start, start + 1024)
        places = np.broadcast_arrays(row[part, None, None] + offsets[:, None], column[part, None, None] + offsets)
        for number, band in enumerate(bands):
            patches[part, number] = map_coordinates(band, places, order=1, cval=np.nan)
    lz4 = {"chunks": (1024, 1, 32, 32), "compressors": zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")}
    zarr.create_array(out, data=patches, overwrite=True, **(lz4 if codec == "lz4" else {}))


if __name__ == "__main__":
    cut(*sys.argv[1:])
