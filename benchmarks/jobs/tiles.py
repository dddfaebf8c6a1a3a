"""Tile pairs of 100 x 100 from a generated country, aligned on the fly."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import rasterio
import zarr

import geoprep
from benchmarks import scenes
from benchmarks.harness import Row, command, race, script, seconds, sized
from benchmarks.peers import rasterio_warp

SIDE = sized(10_000, quick=1000)
COUNT = (SIDE // 100) ** 2
JOB, PEER = f"{COUNT:,} tile pairs", "rasterio, in strips"


def words(dem: Path, cover: Path) -> tuple[object, ...]:
    return "tiles", dem, "--mask", cover, "--like", cover, "--classes", "nmd5", "--size", 100


def run(inputs: Path, work: Path) -> Iterator[Row]:
    (dem, cover), out, expected = scenes.country(inputs, SIDE), work / "ours.zarr", work / "theirs.zarr"
    ours, theirs = race(
        lambda: geoprep.tiles(dem, cover, like=cover, classes="nmd5", size=100, out=out, overwrite=True),
        lambda: rasterio_warp.tiles(dem, cover, expected),
    )
    _check_agreement(geoprep.open_store(out), zarr.open_group(expected), cover)
    yield Row(f"{JOB}, Python", ours, PEER, theirs, 4, COUNT)
    tiles = command(*words(dem, cover), "-o", out, "--overwrite")

    def first_run() -> None:
        with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            tiles()

    ours, theirs = race(tiles, script(rasterio_warp, "tiles", dem, cover, expected))
    yield Row(f"{JOB}, command", ours, PEER, theirs, 4, COUNT)
    yield Row(f"{JOB}, a first command, which compiles", seconds(first_run), PEER, theirs, 2, COUNT)


def _check_agreement(store: geoprep.Store, expected: zarr.Group, cover: Path) -> None:
    samples = np.random.default_rng(0).choice(COUNT, 20, replace=False)
    with rasterio.open(cover) as file:
        row, column = rasterio.transform.rowcol(file.transform, store["x"][samples], store["y"][samples])
    places = row // 100 * (SIDE // 100) + column // 100
    assert len(store) == COUNT
    assert np.nanmedian(np.abs(store.array("image").read(samples)[:, 0] - expected["image"].oindex[places])) < 0.1
    np.testing.assert_array_equal(store.array("mask").read(samples), expected["mask"].oindex[places])
