"""Slope and TPI: read the whole DEM, filter it in strips on two threads, and write a COG as geoprep does.

Usage: python numpy_terrain.py DEM OUT.tif
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import rasterio

STRIP = 64
COG = {"compress": "deflate", "level": 1, "predictor": "yes", "num_threads": 2, "overview_resampling": "average"}


def terrain(dem: str, out: str) -> None:
    with rasterio.open(dem, num_threads=2) as file:
        heights, cell = file.read(1), file.res[0]
        heights[heights == file.nodata] = np.nan
        grid = (*file.shape[::-1], 2, file.crs, file.transform)
    layers = np.full((2, *heights.shape), np.nan, np.float32)

    def compute(top: int) -> None:
        z = heights[top - 1 : top + STRIP + 1]
        slope, position = layers[:, top : top + len(z) - 2, 1:-1]
        columns, rise = z[:-2] + z[1:-1] + z[2:], z[2:] - z[:-2]
        weighted = columns + z[1:-1]
        east, south = weighted[:, 2:] - weighted[:, :-2], rise[:, :-2] + 2 * rise[:, 1:-1] + rise[:, 2:]
        slope[:] = np.arctan(np.sqrt(east * east + south * south) / (8 * cell)) * (180 / np.pi)
        position[:] = (9 * z[1:-1, 1:-1] - columns[:, :-2] - columns[:, 1:-1] - columns[:, 2:]) / 8

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compute, range(1, len(heights) - 1, STRIP)))
    with rasterio.open(out, "w", "COG", *grid, "float32", np.nan, **COG) as file:
        file.write(layers)


if __name__ == "__main__":
    terrain(*sys.argv[1:])
