"""Patches from rasters as they are variously saved, and along a dense track."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
from rasterio import Affine

from benchmarks import scenes
from benchmarks.harness import Row, sized
from benchmarks.jobs.patches import NUMPY, from_python

SHAPE, COUNT = sized(((3000, 6000), 20_000), quick=((300, 600), 400))
METRES = Affine(scenes.CELL, 0, scenes.WEST, 0, -scenes.CELL, scenes.NORTH)
DEGREES = Affine(1 / 3600, 0, 147, 0, -1 / 3600, -42)
CASES = {
    f"{COUNT:,} patches, striped LZW file": ("lzw.tif", "scattered.csv"),
    f"{COUNT:,} patches, 500 files": ("mosaic", "scattered.csv"),
    f"{COUNT:,} patches, longitude and latitude": ("degrees.tif", "degrees.csv"),
    f"{COUNT:,} patches, dense track": ("plain.tif", "track.csv"),
    f"{COUNT:,} patches, int16": ("int16.tif", "scattered.csv"),
    f"{COUNT // 4:,} patches, 12 bands": ("bands.tif", "bands.csv"),
    "50 patches from 200 x 200": ("tiny.tif", "tiny.csv"),
}


def run(inputs: Path, work: Path) -> Iterator[Row]:
    folder = scenes.kept(inputs / f"layouts-{COUNT}", _write_cases)
    for job, (raster, points) in CASES.items():
        yield from from_python(job, folder / raster, folder / points, [NUMPY], work)


def _write_cases(folder: Path) -> None:
    depths, side = scenes.seabed(SHAPE)[None], SHAPE[0] // 2
    (folder / "mosaic").mkdir(parents=True)
    height, width = SHAPE[0] // 20, SHAPE[1] // 25
    for top, left in itertools.product(range(0, SHAPE[0], height), range(0, SHAPE[1], width)):
        piece = depths[:, top : top + height, left : left + width]
        _raster(folder / "mosaic" / f"{top}-{left}.tif", piece, METRES @ Affine.translation(left, top))
    _raster(folder / "lzw.tif", depths, tiled=False, compress="lzw")
    _raster(folder / "degrees.tif", depths, DEGREES, "EPSG:4326")
    _raster(folder / "plain.tif", depths)
    _raster(folder / "int16.tif", (10 * depths).astype(np.int16))
    _raster(folder / "bands.tif", depths[:, :side, :side] * np.arange(1, 13, dtype=np.float32)[:, None, None])
    _raster(folder / "tiny.tif", depths[:, :200, :200])
    cells = np.random.default_rng(0).uniform(20, np.array(SHAPE[::-1]) - 20, (COUNT, 2))
    along = np.linspace(0, 1, COUNT)
    _table(folder / "scattered.csv", cells)
    _table(folder / "degrees.csv", cells, DEGREES)
    _table(folder / "track.csv", side * np.column_stack([1 / 3 + along, 1 + np.sin(40 * along) / 4]))
    _table(folder / "bands.csv", 20 + cells[: COUNT // 4] % (side - 40))
    _table(folder / "tiny.csv", 20 + cells[:50] % 160)


def _raster(
    path: Path, bands: np.ndarray, transform: Affine = METRES, crs: str = "EPSG:32755", **layout: object
) -> None:
    layout = scenes.GEOTIFF | layout
    with rasterio.open(path, "w", "GTiff", *bands.shape[::-1], crs, transform, bands.dtype, -9999, **layout) as file:
        file.write(bands)


def _table(path: Path, cells: np.ndarray, transform: Affine = METRES) -> None:
    places = (transform.c, transform.f) + cells * (transform.a, transform.e)
    np.savetxt(path, places, "%.9f", ",", header="x,y", comments="")
