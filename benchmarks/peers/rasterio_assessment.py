"""A stratified sample of a class map, and the map's accuracy and areas from one, with rasterio and NumPy."""

import sys

import numpy as np
import pandas as pd
import rasterio


def _read(path):
    """The codes, their counts and the transform."""
    with rasterio.Env(GDAL_NUM_THREADS="2"), rasterio.open(path) as file:
        codes = file.read(1)
        counts = sum(np.bincount(strip.ravel(), minlength=256) for strip in np.array_split(codes, len(codes) // 32 + 1))
        counts[int(file.nodata)] = 0
        return codes, counts, file.transform


def sample(path, count, out):
    """Equal strata, by rejection from random cells, which is far quicker than listing each class's cells."""
    codes, counts, transform = _read(path)
    random, each = np.random.default_rng(0), int(count) // np.count_nonzero(counts)
    cells = random.integers(codes.size, size=int(2 * each * codes.size / counts[counts > 0].min()))
    found = codes.ravel()[cells]
    chosen = np.concatenate([cells[found == code][:each] for code in np.flatnonzero(counts)])
    row, column = np.divmod(chosen, codes.shape[1])
    x, y = transform @ (column + 0.5, row + 0.5)
    pd.DataFrame({"x": x, "y": y, "stratum": codes.ravel()[chosen]}).to_csv(out)


def assess(path, points):
    """Each class's hectares, and the half-widths of their 95% intervals."""
    (codes, counts, transform), table = _read(path), pd.read_csv(points)
    column, row = (np.floor(axis).astype(int) for axis in ~transform @ (table["x"], table["y"]))
    confusion = pd.crosstab(codes[row, column], table["reference"])
    hectares, sizes = counts[confusion.index] * abs(transform.determinant) / 1e4, confusion.sum(axis=1).to_numpy()
    shares = confusion.to_numpy() / sizes[:, None]
    return hectares @ shares, 1.96 * np.sqrt(hectares**2 / (sizes - 1) @ (shares * (1 - shares)))


if __name__ == "__main__":
    {"sample": sample, "assess": assess}[sys.argv[1]](*sys.argv[2:])
