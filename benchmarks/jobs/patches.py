"""32 x 32 patches from a GeoTIFF and a CSV to a Zarr store."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import zarr

import geoprep
from benchmarks import scenes
from benchmarks.harness import GEOPREP, Row, best_time, command_time
from benchmarks.peers import rasterio_patches, scipy_patches


def run(work: Path) -> Iterator[Row]:
    survey = scenes.bathymetry(work, "survey", scenes.SURVEY_SHAPE)
    striped = scenes.bathymetry(work, "striped", (3000, 6000), tiled=False, compress="lzw")
    ours, theirs = work / "ours.zarr", work / "theirs.zarr"
    cases = [
        ("100,000 patches", survey, scenes.points(work, scenes.SURVEY_SHAPE, 100_000), scipy_patches, 4),
        ("20,000 patches, striped LZW file", striped, scenes.points(work, (3000, 6000), 20_000), scipy_patches, 2),
        ("100 scattered patches", survey, scenes.points(work, scenes.SURVEY_SHAPE, 100), rasterio_patches, 2),
    ]
    for number, (job, raster, points, peer, target) in enumerate(cases):
        name, files = (
            "SciPy script" if peer is scipy_patches else "rasterio loop",
            (str(raster), str(points), str(theirs)),
        )
        seconds = best_time(functools.partial(geoprep.patches, raster, points, size=32, out=ours, overwrite=True))
        yield Row(f"{job}, Python", seconds, name, best_time(functools.partial(peer.cut, *files)), target)
        _check_agreement(ours, theirs)
        if number == 0:
            yield Row(
                f"{job}, Python",
                seconds,
                f"{name} writing LZ4",
                best_time(functools.partial(peer.cut, *files, "lz4")),
                4,
            )
            yield Row(f"{job}, Python", seconds, "TorchGeo, from 500", _torchgeo(raster, points, 500) * 200, 100)
        command = command_time(*GEOPREP, "patches", raster, "--points", points, "--size", 32, "-o", ours, "--overwrite")
        yield Row(f"{job}, command", command, name, command_time(sys.executable, peer.__file__, *files))


def _check_agreement(ours: Path, theirs: Path) -> None:
    store = geoprep.open_store(ours)
    np.testing.assert_allclose(store["patch_32"], zarr.open_array(theirs)[:][store["row"]], atol=1e-4)


def _torchgeo(raster: Path, points: Path, count: int) -> float:
    """Reading only, with no store written."""
    from torchgeo.datasets import RasterDataset

    dataset, half = RasterDataset(str(raster)), 16 * scenes.CELL
    places = np.loadtxt(points, delimiter=",", skiprows=1, max_rows=count)
    return best_time(lambda: [dataset[x - half : x + half, y - half : y + half] for x, y in places])
