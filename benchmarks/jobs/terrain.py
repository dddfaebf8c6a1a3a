"""Slope and TPI, from a GeoTIFF to a COG."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

import geoprep
from benchmarks import scenes
from benchmarks.harness import GEOPREP, Row, best_time, command_time
from benchmarks.peers import scipy_terrain


def run(work: Path) -> Iterator[Row]:
    ours, theirs, peer = work / "ours.tif", work / "theirs.tif", "SciPy script"
    for name, shape in (("square", (512, 512)), ("survey", scenes.SURVEY_SHAPE)):
        dem, repeats = scenes.bathymetry(work, name, shape), 3 if name == "square" else 1
        call = functools.partial(geoprep.terrain, dem, layer=["slope", "tpi"], out=ours, overwrite=True)
        script = best_time(functools.partial(scipy_terrain.terrain, dem, theirs), repeats)
        yield Row(f"Slope and TPI of {shape[1]:,} x {shape[0]:,}, Python", best_time(call, repeats), peer, script)
        with rasterio.open(ours) as first, rasterio.open(theirs) as second:
            inside = ((1, 500), (1, 500))
            assert np.nanmax(np.abs(first.read(window=inside) - second.read(window=inside))) < 0.01
        words = ("terrain", dem, "--layer", "slope", "--layer", "tpi", "-o", ours, "--overwrite")
        script = command_time(sys.executable, scipy_terrain.__file__, dem, theirs, repeats=repeats)
        yield Row("The same, command", command_time(*GEOPREP, *words, repeats=repeats), peer, script)
