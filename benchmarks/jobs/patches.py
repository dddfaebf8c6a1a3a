"""32 x 32 patches from a GeoTIFF and a CSV to a Zarr store."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
import zarr

import geoprep
from benchmarks import scenes
from benchmarks.harness import GEOPREP, Row, best_time, command_time
from benchmarks.peers import rasterio_patches, scipy_patches


def run(work: Path) -> Iterator[Row]:
    survey = scenes.bathymetry(work, "survey", scenes.SURVEY_SHAPE)
    job = "100,000 patches from 14,044 x 5,161"
    points = scenes.points(work, scenes.SURVEY_SHAPE, 100_000)
    python, command = compared(job, survey, points, scipy_patches, work, target=4)
    yield python
    lz4 = best_time(functools.partial(scipy_patches.cut, str(survey), str(points), str(work / "theirs.zarr"), "lz4"))
    yield Row("The same", python.ours, "SciPy script writing LZ4", lz4, 4)
    yield Row("The same", python.ours, "TorchGeo, from 500, writing nothing", _torchgeo(survey, points, 500) * 200, 100)
    yield command
    few = scenes.points(work, scenes.SURVEY_SHAPE, 100)
    yield from compared("100 scattered patches from it", survey, few, rasterio_patches, work)


def compared(
    job: str, raster: Path, points: Path, peer: ModuleType, work: Path, target: float = 2, gain: float = 1
) -> list[Row]:
    """From Python, and as a command. `gain` is how many times larger than depths the raster's values are."""
    ours, theirs = work / "ours.zarr", work / "theirs.zarr"
    name = "SciPy script" if peer is scipy_patches else "rasterio loop"
    files = (str(raster), str(points), str(theirs))
    seconds = best_time(functools.partial(geoprep.patches, raster, points, size=32, out=ours, overwrite=True))
    python = Row(f"{job}, Python", seconds, name, best_time(functools.partial(peer.cut, *files)), target)
    store = geoprep.open_store(ours)
    np.testing.assert_allclose(store["patch_32"], zarr.open_array(theirs)[:][store["row"]], atol=1e-4 * gain)
    command = command_time(*GEOPREP, "patches", raster, "--points", points, "--size", 32, "-o", ours, "--overwrite")
    return [
        python,
        Row("The same, command", command, name, command_time(sys.executable, peer.__file__, *files)),
    ]


def _torchgeo(raster: Path, points: Path, count: int) -> float:
    from torchgeo.datasets import RasterDataset

    dataset, half = RasterDataset(str(raster)), 16 * scenes.CELL
    places = np.loadtxt(points, delimiter=",", skiprows=1, max_rows=count)
    return best_time(lambda: [dataset[x - half : x + half, y - half : y + half] for x, y in places])
