"""Slope and TPI, from a GeoTIFF to a COG."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

import geoprep
from benchmarks import scenes
from benchmarks.harness import Row, command, race, script, sized
from benchmarks.peers import numpy_terrain

SHAPES = sized([(512, 512), (3000, 6000)], quick=[(600, 600)])
PEER = "NumPy script"


def run(inputs: Path, work: Path) -> Iterator[Row]:
    out, expected = work / "ours.tif", work / "theirs.tif"
    for shape in SHAPES:
        dem, job = scenes.bathymetry(inputs, shape), f"Slope and TPI of {shape[1]:,} x {shape[0]:,}"
        ours, theirs = race(
            functools.partial(geoprep.terrain, dem, layer=["slope", "tpi"], out=out, overwrite=True),
            functools.partial(numpy_terrain.terrain, dem, expected),
        )
        with rasterio.open(out) as first, rasterio.open(expected) as second:
            assert np.nanmax(np.abs(first.read() - second.read())) < 0.01
            assert first.overviews(1) == second.overviews(1)
        yield Row(f"{job}, Python", ours, PEER, theirs)
        ours, theirs = race(
            command("terrain", dem, "--layer", "slope", "--layer", "tpi", "-o", out, "--overwrite"),
            script(numpy_terrain, dem, expected),
        )
        yield Row(f"{job}, command", ours, PEER, theirs)
