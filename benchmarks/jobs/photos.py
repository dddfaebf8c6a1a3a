"""JPEGs of 1360 x 1024 to a store of 100 x 100."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import zarr

import geoprep
from benchmarks import scenes
from benchmarks.harness import Row, command, race, script, sized
from benchmarks.peers import pillow_photos

SHAPE, COUNT = (1024, 1360), sized(1000, quick=10)
JOB, PEER = "JPEGs of 1360 x 1024 to a store", "Pillow with `draft()`"


def run(inputs: Path, work: Path) -> Iterator[Row]:
    folder, out, expected = scenes.jpegs(inputs, SHAPE, COUNT), work / "ours.zarr", work / "theirs.zarr"
    with ThreadPoolExecutor(2) as pool:
        ours, theirs, decoding = race(
            lambda: geoprep.images(folder, size=100, out=out, overwrite=True),
            lambda: pillow_photos.store(folder, expected),
            lambda: list(pool.map(pillow_photos.decoded, folder.glob("*.jpg"))),
        )
    assert np.abs(geoprep.open_store(out)["image"] - zarr.open_array(expected)[:].astype(np.int16)).mean() < 2
    yield Row(f"{JOB}, Python", ours, PEER, theirs, 1.5, COUNT)
    yield Row(f"{JOB}, Python", ours, "Its decoding alone", decoding, None, COUNT)
    ours, theirs = race(
        command("images", folder, "--size", 100, "-o", out, "--overwrite"), script(pillow_photos, folder, expected)
    )
    yield Row(f"{JOB}, command", ours, PEER, theirs, 1.5, COUNT)
