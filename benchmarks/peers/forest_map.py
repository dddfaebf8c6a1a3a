"""A habitat map from terrain filters and a class-balanced forest, scored on five folds of blocks.

Usage: python forest_map.py RASTER POINTS.csv OUT_STEM
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import rasterio
from rasterio.warp import transform
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

WINDOWS, BLOCK = (3, 7, 15, 31), 100
GEOTIFF = {"tiled": True, "compress": "deflate", "zlevel": 1, "num_threads": 2}


def terrain(depth: np.ndarray) -> np.ndarray:
    """By (row, column, feature): depth, and in each window the slope and the relief with its spread and skew."""
    nearest = ndimage.distance_transform_edt(np.isnan(depth), return_distances=False, return_indices=True)
    depth = depth[tuple(nearest)]
    detail = depth - ndimage.uniform_filter(depth, 5)

    def within(window: int) -> list[np.ndarray]:
        mean, variance, third = (ndimage.uniform_filter(x, window) for x in (depth, detail**2, detail**2 * detail))
        spread = np.sqrt(np.maximum(variance, 1e-9))
        return [np.hypot(*np.gradient(mean)), depth - mean, spread, third / spread**3]

    with ThreadPoolExecutor(2) as pool:
        return np.stack([depth, *(layer for layers in pool.map(within, WINDOWS) for layer in layers)], axis=-1)


def map_habitats(raster: str, points: str, stem: str) -> None:
    table = pd.read_csv(points)
    with rasterio.open(raster) as file:
        depth, grid = file.read(1, masked=True).filled(np.nan), file.shape[::-1]
        place = {"crs": file.crs, "transform": file.transform}
        x, y = transform("EPSG:4326", file.crs, table["longitude"], table["latitude"])
        row, column = rasterio.transform.rowcol(file.transform, x, y)
    features, known = terrain(depth), np.isfinite(depth)
    surveyed = known[row, column]
    row, column, labels = row[surveyed], column[surveyed], table["habitat"].to_numpy()[surveyed]
    forest = RandomForestClassifier(100, min_samples_leaf=3, class_weight="balanced", n_jobs=2, random_state=0)
    blocks = row // BLOCK * depth.shape[1] + column // BLOCK
    print(cross_val_score(forest, features[row, column], labels, groups=blocks, cv=GroupKFold(5)).mean())
    forest.fit(features[row, column], labels).set_params(n_jobs=1)
    cells = features[known]
    with ThreadPoolExecutor(2) as pool:  # pieces that stay in the cache are faster than the forest's own threads
        answers = np.concatenate(list(pool.map(forest.predict_proba, np.array_split(cells, len(cells) // 30_000 + 1))))
    probabilities = np.full((len(forest.classes_), *depth.shape), np.nan, np.float32)
    classes = np.full(depth.shape, 255, np.uint8)
    probabilities[:, known], classes[known] = answers.T, answers.argmax(1)
    with rasterio.open(f"{stem}.tif", "w", "GTiff", *grid, 1, dtype="uint8", nodata=255, **place, **GEOTIFF) as file:
        file.write(classes, 1)
    layout = {"count": len(probabilities), "dtype": "float32", "nodata": np.nan, **place, **GEOTIFF}
    with rasterio.open(f"{stem}_probabilities.tif", "w", "GTiff", *grid, **layout) as file:
        file.descriptions = tuple(forest.classes_)
        file.write(probabilities)


if __name__ == "__main__":
    map_habitats(*sys.argv[1:])
