"""Tile pairs of 100 x 100 from a generated country, aligned on the fly."""

import functools
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import zarr

import geoprep
from benchmarks import scenes
from benchmarks.harness import GEOPREP, Row, best_time, measured, memory_row
from benchmarks.peers import rasterio_land

PEER_TILES = 5000


def run(work: Path) -> Iterator[Row | str]:
    out = work / "tiles.zarr"
    for side in (10_000, 31_700):
        (dem, cover), count = scenes.country(work, side), (side // 100) ** 2
        options = ("--mask", cover, "--like", cover, "--classes", "nmd5", "--size", 100, "-o", out, "--overwrite")
        seconds, peak = measured(*GEOPREP, "tiles", dem, *options)
        yield memory_row(f"{count:,} tile pairs", seconds, peak, 1.5e9)
        theirs = best_time(functools.partial(rasterio_land.tiles, dem, cover, work / "theirs.zarr", PEER_TILES), 1)
        yield Row(
            f"{count:,} tile pairs, command",
            seconds,
            f"rasterio script, from {PEER_TILES:,}",
            theirs * count / PEER_TILES,
            4,
            count,
        )
        first = geoprep.open_store(out).array("image").read(np.arange(5))[:, 0]
        assert np.nanmedian(np.abs(first - zarr.open_array(work / "theirs.zarr/image")[:5])) < 0.1
        shutil.rmtree(out)
