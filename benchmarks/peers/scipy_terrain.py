"""The usual script for terrain: read the whole DEM, filter it with SciPy, write slope and TPI as a COG.

Usage: python scipy_terrain.py DEM OUT.tif
"""

import sys

import numpy as np
import rasterio
from scipy import ndimage


def terrain(dem: str, out: str) -> None:
    with rasterio.open(dem) as file:
        heights, cell = file.read(1, masked=True).filled(np.nan), file.res[0]
        grid = (*file.shape[::-1], 2, file.crs, file.transform)
    slope = np.degrees(np.arctan(np.hypot(ndimage.sobel(heights, 0), ndimage.sobel(heights, 1)) / (8 * cell)))
    position = (9 * heights - ndimage.convolve(heights, np.ones((3, 3)))) / 8
    options = {
        "compress": "deflate",
        "level": 1,
        "predictor": "yes",
        "num_threads": 2,
        "overview_resampling": "average",
    }
    with rasterio.open(out, "w", "COG", *grid, "float32", np.nan, **options) as file:
        file.write(np.stack([slope, position]))


if __name__ == "__main__":
    terrain(*sys.argv[1:])
