"""Land cover of 10,000 x 10,000 cells voted onto a DEM's grid of degrees, and that DEM warped the other way."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import rioxarray

import geoprep
from benchmarks import scenes
from benchmarks.harness import Row, command, race, script, sized
from benchmarks.peers import rasterio_warp

SIDE, PEER = sized(10_000, quick=1000), "rasterio"


def run(inputs: Path, work: Path) -> Iterator[Row]:
    dem, cover = scenes.country(inputs, SIDE)
    yield from _compared(f"Vote of {SIDE:,}²", cover, dem, {"resampling": "mode", "classes": "nmd5"}, 4, work)
    yield from _compared(f"Bilinear warp to {SIDE:,}²", dem, cover, {"resampling": "bilinear"}, 6, work)


def _compared(job: str, source: Path, like: Path, options: dict[str, str], target: float, work: Path) -> Iterator[Row]:
    out, expected, method = work / "ours.tif", work / "theirs.tif", options["resampling"]
    with rioxarray.open_rasterio(source) as array, rasterio.open(source) as file, rasterio.open(like) as grid:
        align = functools.partial(geoprep.align, array.load(), like, **options)
        warp = functools.partial(rasterio_warp.warp, array.values[0], file, grid, method)
        _check_agreement(align().values, warp(), method)
        ours, theirs = race(align, warp)
    yield Row(f"{job}, in memory", ours, PEER, theirs, target)
    ours, theirs = race(
        lambda: geoprep.align(source, like, out=out, overwrite=True, **options),
        lambda: rasterio_warp.warp_file(source, like, expected, method),
    )
    with rasterio.open(out) as first, rasterio.open(expected) as second:
        _check_agreement(first.read(1), second.read(1), method)
        assert first.overviews(1) == second.overviews(1)
    yield Row(f"{job}, file to COG, Python", ours, PEER, theirs)
    flags = [f"--{name}={value}" for name, value in options.items()]
    ours, theirs = race(
        command("align", source, "--like", like, *flags, "-o", out, "--overwrite"),
        script(rasterio_warp, "file", source, like, expected, method),
    )
    yield Row(f"{job}, file to COG, command", ours, PEER, theirs)


def _check_agreement(ours: np.ndarray, theirs: np.ndarray, method: str) -> None:
    """GDAL's transformer is off by up to an eighth of a cell, and its vote counts partly covered cells whole."""
    ours, theirs = ours[::7, ::7], theirs[::7, ::7]
    if method == "mode":
        assert np.mean(ours == theirs) > 0.95
    else:
        assert np.nanmedian(np.abs(ours - theirs)) < 0.1
