"""Many patches: read the whole raster, then interpolate and write chunks of LZ4 on two threads.

Usage: python whole_raster_patches.py RASTER|FOLDER POINTS.csv OUT.zarr numpy|scipy
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import zarr
from numpy.lib.stride_tricks import sliding_window_view

CHUNK = 1024


def read(raster: str) -> tuple[np.ndarray, rasterio.Affine]:
    if Path(raster).is_dir():
        from rasterio.merge import merge

        return merge(sorted(Path(raster).glob("*.tif")), nodata=np.nan)
    with rasterio.open(raster, num_threads=2) as dataset:
        bands = dataset.read(out_dtype="float32")
        bands[bands == dataset.nodata] = np.nan
        return bands, dataset.transform


def with_scipy(band: np.ndarray, top: np.ndarray, left: np.ndarray) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    places = np.broadcast_arrays(top + np.arange(32)[:, None], left + np.arange(32))
    return map_coordinates(band, places, order=1, cval=np.nan)


def with_numpy(band: np.ndarray, top: np.ndarray, left: np.ndarray) -> np.ndarray:
    """All cells of a patch share their weights. Every patch must lie inside the raster."""
    down, across = (top % 1).astype(np.float32), (left % 1).astype(np.float32)
    cells = sliding_window_view(band, (33, 33))[top.astype(int).ravel(), left.astype(int).ravel()]
    rows = cells[:, :-1] * (1 - down) + cells[:, 1:] * down
    return rows[..., :-1] * (1 - across) + rows[..., 1:] * across


def cut(raster: str, points: str, out: str, library: str) -> None:
    table, (bands, t) = pd.read_csv(points), read(raster)
    left = (table["x"].to_numpy()[:, None, None] - t.c) / t.a - 16
    top = (table["y"].to_numpy()[:, None, None] - t.f) / t.e - 16
    interpolate = {"numpy": with_numpy, "scipy": with_scipy}[library]
    chunk, sample = min(CHUNK // len(bands), len(table)), (len(bands), 32, 32)
    lz4 = zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
    patches = zarr.create_array(
        out, shape=(len(table), *sample), chunks=(chunk, *sample), dtype="float32", compressors=lz4, overwrite=True
    )

    def write(start: int) -> None:
        part = slice(start, start + chunk)
        patches[part] = np.stack([interpolate(band, top[part], left[part]) for band in bands], axis=1)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(0, len(table), chunk)))


if __name__ == "__main__":
    cut(*sys.argv[1:])
