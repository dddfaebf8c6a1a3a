"""Patches from rasters as they are variously saved, and along a dense track."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from rasterio import Affine

from benchmarks import scenes
from benchmarks.harness import Row
from benchmarks.jobs.patches import compared
from benchmarks.peers import scipy_patches

SHAPE, COUNT = (3000, 6000), 20_000
METRES = Affine(scenes.CELL, 0, scenes.WEST, 0, -scenes.CELL, scenes.NORTH)
DEGREES = Affine(1 / 3600, 0, 147, 0, -1 / 3600, -42)


def run(work: Path) -> Iterator[Row]:
    depths = scenes.seabed(SHAPE)[None]
    cells = np.random.default_rng(0).uniform(20, np.array(SHAPE[::-1]) - 20, (COUNT, 2))
    scattered, mosaic = _table(work / "scattered.csv", cells), work / "mosaic"
    mosaic.mkdir(exist_ok=True)
    for top, left in np.ndindex(20, 25):
        piece = depths[:, 150 * top : 150 * (top + 1), 240 * left : 240 * (left + 1)]
        _write(mosaic / f"{top}-{left}.tif", piece, METRES * Affine.translation(240 * left, 150 * top))
    along = np.linspace(0, 1, COUNT)
    track = np.column_stack([500 + 1500 * along, 1500 + 400 * np.sin(40 * along)])
    bands = depths[:, :1500, :1500] * np.arange(1, 13, dtype=np.float32)[:, None, None]
    cases = {
        "striped LZW file": (_write(work / "lzw.tif", depths, tiled=False, compress="lzw"), scattered),
        "500 files": (mosaic, scattered),
        "longitude and latitude": (
            _write(work / "degrees.tif", depths, DEGREES, "EPSG:4326"),
            _table(work / "degrees.csv", cells, DEGREES),
        ),
        "dense track": (_write(work / "plain.tif", depths), _table(work / "track.csv", track)),
    }
    for name, files in cases.items():
        yield from compared(f"20,000 patches, {name}", *files, scipy_patches, work)
    decimetres = _write(work / "int16.tif", (10 * depths).astype(np.int16))
    yield from compared("20,000 patches, int16", decimetres, scattered, scipy_patches, work, gain=10)
    files = _write(work / "bands.tif", bands), _table(work / "bands.csv", 20 + cells[:5000] % 1460)
    yield from compared("5,000 patches, 12 bands", *files, scipy_patches, work, gain=12)
    files = _write(work / "tiny.tif", depths[:, :200, :200]), _table(work / "tiny.csv", 20 + cells[:50] % 160)
    yield from compared("50 patches from 200 x 200", *files, scipy_patches, work)


def _write(
    path: Path, bands: np.ndarray, transform: Affine = METRES, crs: str = "EPSG:32755", **layout: object
) -> Path:
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1} | layout
    with rasterio.open(path, "w", "GTiff", *bands.shape[::-1], crs, transform, bands.dtype, -9999, **layout) as file:
        file.write(bands)
    return path


def _table(path: Path, cells: np.ndarray, transform: Affine = METRES) -> Path:
    places = (transform.c, transform.f) + cells * (transform.a, transform.e)
    np.savetxt(path, places, "%.9f", ",", header="x,y", comments="")
    return path
