"""Tile pairs of 100 x 100 from a generated country, aligned on the fly."""

import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import zarr

import geoprep
from benchmarks import scenes
from benchmarks.harness import GEOPREP, Row, best_time, command_time, measured, memory_row
from benchmarks.peers import rasterio_land

PEER_TILES = 5000


def run(work: Path) -> Iterator[Row | str]:
    out, peer = work / "tiles.zarr", f"rasterio script, from {PEER_TILES:,}"
    for side in (10_000, 31_700):
        (dem, cover), count = scenes.country(work, side), (side // 100) ** 2
        options = ("--mask", cover, "--like", cover, "--classes", "nmd5", "--size", 100, "-o", out, "--overwrite")
        script = functools.partial(rasterio_land.tiles, dem, cover, work / "theirs.zarr", PEER_TILES)
        theirs = best_time(script, 1) * count / PEER_TILES
        with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            first_run = command_time(*GEOPREP, "tiles", dem, *options, repeats=1)
            seconds, peak = measured(*GEOPREP, "tiles", dem, *options)
        yield Row(f"{count:,} tile pairs of 100 x 100, command", seconds, peer, theirs, 4, count)
        yield Row("The same on a first run, which compiles", first_run, peer, theirs, 2, count)
        yield memory_row(f"{count:,} tile pairs", seconds, peak, 1.5e9)
        first = geoprep.open_store(out).array("image").read(np.arange(5))[:, 0]
        assert np.nanmedian(np.abs(first - zarr.open_array(work / "theirs.zarr/image")[:5])) < 0.1
        shutil.rmtree(out)
