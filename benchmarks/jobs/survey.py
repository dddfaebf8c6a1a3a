"""From bathymetry and labelled positions to a habitat map. Each side runs once, and is scored on the true map."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

from benchmarks import scenes
from benchmarks.harness import Row, command, script, seconds, sized
from benchmarks.peers import forest_map
from geoprep.synthetic.reef import HABITATS

SIDE, SPACING = sized((1732, 21), quick=(400, 12))  # 3 million cells, and about 2,000 labels
TRAINING = sized((), quick=("--set", "steps=5"))


def run(inputs: Path, work: Path) -> Iterator[Row]:
    reef, store, trained = scenes.reef(inputs, SIDE, spacing=SPACING), work / "reef.zarr", work / "run"
    raster, points = reef / "bathymetry.tif", reef / "dives.csv"
    commands = (
        command("patches", raster, "--points", points, "--label", "habitat", "-o", store),
        command("train", "habitat", store, *TRAINING, "-o", trained),
        command("predict", trained, raster, "--extrapolate", "-o", work / "ours.tif"),
    )
    ours, theirs = sum(map(seconds, commands)), seconds(script(forest_map, raster, points, work / "theirs"))
    our_score, their_score = (_accuracy(work / f"{side}_probabilities.tif", reef) for side in ("ours", "theirs"))
    job = f"Survey to map, three commands, to accuracy {our_score:.2f}"
    yield Row(job, ours, f"SciPy and a forest, to {their_score:.2f}", theirs)


def _accuracy(probabilities: Path, reef: Path) -> float:
    with rasterio.open(probabilities) as file, rasterio.open(reef / "truth.tif") as truth:
        bands, codes = file.read(), np.array([HABITATS.names.index(name) for name in file.descriptions])
        mapped = np.isfinite(bands[0])
        answers, habitats = codes[bands.argmax(0)][mapped], truth.read(1)[mapped]
    accuracy = float(np.mean(answers == habitats))
    assert accuracy > np.bincount(habitats).max() / len(habitats), f"{probabilities.name} is no better than one class"
    return accuracy
