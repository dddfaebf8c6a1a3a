"""Land cover of 10,000 x 10,000 cells voted onto a DEM's grid of degrees, and that DEM warped the other way."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import rioxarray

import geoprep
from benchmarks import scenes
from benchmarks.harness import GEOPREP, Row, best_time, command_time
from benchmarks.peers import rasterio_land


def run(work: Path) -> Iterator[Row]:
    dem, cover = scenes.country(work, 10_000)
    peer = "rasterio, 2 threads"
    out = work / "warped.tif"
    for job, source, like, method, target in (
        ("Majority vote", cover, dem, "mode", 4),
        ("Bilinear warp", dem, cover, "bilinear", 6),
    ):
        array = rioxarray.open_rasterio(source).load()
        classes = "nmd5" if method == "mode" else None
        ours = functools.partial(geoprep.align, like=like, classes=classes, resampling=method)
        with rasterio.open(source) as file, rasterio.open(like) as grid:
            theirs = functools.partial(rasterio_land.warp, array.values[0], file, grid, method)
            _check_agreement(ours(array).values, theirs(), method)
            yield Row(
                f"{job}, in memory", best_time(functools.partial(ours, array), 2), peer, best_time(theirs, 2), target
            )
        script = command_time(
            sys.executable, rasterio_land.__file__, source, like, work / "theirs.tif", method, repeats=2
        )
        seconds = best_time(functools.partial(ours, source, out=out, overwrite=True), 2)
        yield Row(f"{job}, file to COG, Python", seconds, f"{peer}, as a script", script)
        options = ["--resampling", method, *["--classes", classes] * bool(classes), "-o", out, "--overwrite"]
        seconds = command_time(*GEOPREP, "align", source, "--like", like, *options, repeats=2)
        yield Row(f"{job}, file to COG, command", seconds, f"{peer}, as a script", script)


def _check_agreement(ours: np.ndarray, theirs: np.ndarray, method: str) -> None:
    """GDAL's transformer is off by up to an eighth of a cell, and its vote counts partly covered cells whole."""
    if method == "mode":
        assert np.mean(np.where(ours == 255, ours, ours - ours.min()) == theirs) > 0.95
    else:
        assert np.nanmedian(np.abs(ours - theirs)[::7, ::7]) < 0.1
