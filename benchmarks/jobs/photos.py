"""JPEGs of 1360 x 1024 to 100 x 100 arrays."""

import multiprocessing
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import geoprep
from benchmarks.harness import GEOPREP, Row, best_time, command_time
from geoprep.synthetic.noise import field

COUNT = 1000


def with_pillow(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB").resize((100, 100), Image.Resampling.BILINEAR))


def run(work: Path) -> Iterator[Row]:
    folder, random, out = work / "jpegs", np.random.default_rng(0), work / "photos.zarr"
    folder.mkdir(exist_ok=True)
    pixels = np.stack([120 + 40 * field(random, (1024, 1360), 60, 6) for _ in range(3)], axis=-1)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(work / "photo.jpg", quality=90)
    paths = [folder / f"{number:05}.jpg" for number in range(COUNT)]
    for path in paths:
        path.write_bytes((work / "photo.jpg").read_bytes())
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.map(with_pillow, paths[:20])
        theirs = best_time(lambda: pool.map(with_pillow, paths), 1)
    ours = best_time(lambda: geoprep.images(folder, size=100, out=out, overwrite=True), 2)
    assert np.abs(geoprep.open_store(out)["image"][0].transpose(1, 2, 0) - with_pillow(paths[0]).astype(int)).mean() < 2
    yield Row("Photos to a store, Python", ours, "Pillow in 2 processes", theirs, 3, COUNT)
    command = command_time(*GEOPREP, "images", folder, "--size", 100, "-o", out, "--overwrite", repeats=1)
    yield Row("Photos to a store, command", command, "Pillow in 2 processes", theirs, 2, COUNT)
