"""Rasters that encode their own coordinates, and slow, plain calculations to check against."""

import numpy as np
import pandas as pd
import rasterio
from rasterio import Affine

import geoprep

WEST, NORTH, UTM = 500_000.0, 5_200_000.0, "EPSG:32755"
TRANSFORM = Affine(2, 0, WEST, 0, -2, NORTH)


def plane(x, y):
    """Bilinear interpolation reproduces a plane, so any shift shows exactly."""
    return 0.3 * (x - WEST) - 0.7 * (y - NORTH) + 10


def centres(transform, shape):
    row, column = np.indices(shape) + 0.5
    t = transform
    return t.c + t.a * column + t.b * row, t.f + t.d * column + t.e * row


def write(path, values, transform=TRANSFORM, crs=UTM, nodata=None, driver="GTiff", **options):
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(path, "w", driver, width, height, count, crs, transform, bands.dtype, nodata, **options) as file:
        file.write(bands)
    return path


def write_plane(path, shape=(100, 120), transform=TRANSFORM, function=plane, **options):
    return write(path, function(*centres(transform, shape)).astype("float32"), transform, **options)


def in_feet(path, spelling="ft"):
    """A copy of a raster of metres, whose header says that it holds feet."""
    with rasterio.open(path) as file:
        twin = write("feet.tif", file.read(masked=True).filled(np.nan) / np.float32(0.3048), file.transform, file.crs)
    with rasterio.open(twin, "r+") as file:
        file.units = [spelling]
    return twin


def patch_places(x, y, size, res=(2, 2)):
    offsets = np.arange(size) - (size - 1) / 2
    x, y = np.asarray(x)[:, None, None], np.asarray(y)[:, None, None]
    return np.broadcast_arrays(x + offsets * res[0], y - offsets[:, None] * res[1])


def bilinear(values, transform, x, y):
    """NaN if any cell with a weight is NaN or off the raster."""
    inverse = ~transform
    x, y = x - transform.c, y - transform.f
    column, row = (np.round(v - 0.5, 7) for v in (inverse.a * x + inverse.b * y, inverse.d * x + inverse.e * y))
    total = np.zeros(np.shape(x))
    for i in (np.floor(row), np.floor(row) + 1):
        for j in (np.floor(column), np.floor(column) + 1):
            weight = (1 - abs(row - i)) * (1 - abs(column - j))
            inside = (i >= 0) & (i < values.shape[0]) & (j >= 0) & (j < values.shape[1])
            cell = np.where(
                inside, values[np.where(inside, i, 0).astype(int), np.where(inside, j, 0).astype(int)], np.nan
            )
            total += np.where(weight > 0, weight * cell, 0)
    return total


def nearest(values, transform, x, y):
    column, row = (np.floor(axis).astype(int) for axis in ~transform @ (x, y))
    inside = (row >= 0) & (row < values.shape[0]) & (column >= 0) & (column < values.shape[1])
    return np.where(inside, values[row * inside, column * inside], np.nan)


def cut(rasters, x, y, **options):
    """The store, and its largest patch array in the order of the points."""
    options = {"size": 8, "out": "cut.zarr", "overwrite": True} | options
    store = geoprep.patches(rasters, pd.DataFrame({"x": x, "y": y}), **options)
    return store, store[store.patch_shapes[-1].name][np.argsort(store["row"])]
