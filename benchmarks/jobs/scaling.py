"""Time and peak memory of align, terrain, images and train, at one and ten times the input."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from benchmarks import scenes
from benchmarks.harness import GEOPREP, measured, memory_row


def run(work: Path) -> Iterator[str]:
    def row(job: str, *words: object, out: str, most: float = 1.5e9) -> str:
        return memory_row(job, *measured(*GEOPREP, *words, "-o", work / out, "--overwrite"), most)

    folder = work / "many-photos"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    Image.effect_noise((680, 512), 8).save(work / "noise.jpg")
    for times, name, shape in ((1, "survey-tenth", (1632, 4441)), (10, "survey", scenes.SURVEY_SHAPE)):
        raster = scenes.bathymetry(work, name, shape)
        cells = f"{shape[1]:,} x {shape[0]:,} cells"
        yield row(f"`align` to degrees, {cells}", "align", raster, "--crs", "EPSG:4326", out="out.tif")
        yield row(
            f"`terrain`, slope and TPI, {cells}", "terrain", raster, "--layer", "slope", "--layer", "tpi", out="out.tif"
        )
        for number in range(500 * times):
            shutil.copyfile(work / "noise.jpg", folder / f"{number}.jpg")
        yield row(f"`images`, {500 * times:,} JPEGs", "images", folder, out="photos.zarr")
        store = scenes.patch_store(work, 10_000 * times)
        yield row(
            f"`train simclr`, 100 steps, {10_000 * times:,} patches",
            "train",
            "simclr",
            store,
            "--set",
            "steps=100",
            out="run",
            most=3e9,
        )
