"""32 x 32 patches from a GeoTIFF and a CSV to a Zarr store."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import zarr

import geoprep
from benchmarks import scenes
from benchmarks.harness import Row, command, race, script, sized
from benchmarks.peers import rasterio_patches, whole_raster_patches

COUNT, TORCHGEO_COUNT = sized((100_000, 500), quick=(1000, 50))


@dataclass(frozen=True)
class Peer:
    name: str
    module: ModuleType
    options: tuple[str, ...] = ()
    target: float = 2  # from Python

    def words(self, raster: Path, points: Path, work: Path) -> tuple[str, ...]:
        return str(raster), str(points), str(work / f"{self.name}.zarr"), *self.options


NUMPY = Peer("NumPy script", whole_raster_patches, ("numpy",))
SCIPY = Peer("SciPy script", whole_raster_patches, ("scipy",), target=4)
LOOP = Peer("rasterio loop", rasterio_patches)


def run(inputs: Path, work: Path) -> Iterator[Row]:
    survey = scenes.bathymetry(inputs, scenes.SURVEY_SHAPE)
    many, few = (scenes.points(inputs, scenes.SURVEY_SHAPE, count) for count in (COUNT, 100))
    job = f"{COUNT:,} patches"
    rows = list(from_python(job, survey, many, [NUMPY, SCIPY], work))
    yield from rows
    theirs = _torchgeo(survey, many, geoprep.open_store(work / "ours.zarr")) * COUNT / TORCHGEO_COUNT
    yield Row(rows[0].job, rows[0].ours, f"TorchGeo, from {TORCHGEO_COUNT}, writing nothing", theirs, 100)
    yield from _as_commands(job, survey, many, [NUMPY, SCIPY], work)
    for compared in (from_python, _as_commands):
        yield from compared("100 scattered patches", survey, few, [LOOP], work)


def from_python(job: str, raster: Path, points: Path, peers: Sequence[Peer], work: Path) -> Iterator[Row]:
    out = work / "ours.zarr"
    ours, *theirs = race(
        lambda: geoprep.patches(raster, points, size=32, out=out, overwrite=True),
        *(functools.partial(peer.module.cut, *peer.words(raster, points, work)) for peer in peers),
    )
    store = geoprep.open_store(out)
    for peer, taken in zip(peers, theirs, strict=True):
        expected = zarr.open_array(work / f"{peer.name}.zarr")[:][store["row"][::10]]
        np.testing.assert_allclose(store["patch_32"][::10], expected, rtol=1e-5, atol=1e-4)
        yield Row(f"{job}, Python", ours, peer.name, taken, peer.target)


def _as_commands(job: str, raster: Path, points: Path, peers: Sequence[Peer], work: Path) -> Iterator[Row]:
    out = work / "ours.zarr"
    ours, *theirs = race(
        command("patches", raster, "--points", points, "--size", 32, "-o", out, "--overwrite"),
        *(script(peer.module, *peer.words(raster, points, work)) for peer in peers),
    )
    for peer, taken in zip(peers, theirs, strict=True):
        yield Row(f"{job}, command", ours, peer.name, taken)


def _torchgeo(raster: Path, points: Path, store: geoprep.Store) -> float:
    """Seconds for a part of the store's patches, in two workers."""
    from torchgeo.datasets import RasterDataset

    from benchmarks.peers.torch_loaders import loader

    samples, half = np.argsort(store["row"])[:TORCHGEO_COUNT], 16 * scenes.CELL
    places = np.loadtxt(points, delimiter=",", skiprows=1)[store["row"][samples]].tolist()
    boxes = [np.s_[x - half : x + half, y - half : y + half] for x, y in places]
    batches = loader(RasterDataset(str(raster)), boxes, 50, workers=2, collate_fn=list)
    theirs = np.stack([sample["image"] for batch in batches for sample in batch])
    assert np.nanmedian(np.abs(theirs - store.array("patch_32").read(samples))) < 0.1
    return race(lambda: list(batches))[0]
