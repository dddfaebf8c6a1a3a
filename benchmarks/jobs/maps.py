"""A prediction for every cell of 512 x 512, against one patch for each cell in batches."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio

import geoprep_models
from benchmarks import scenes
from benchmarks.harness import Row, command, race, script, sized
from benchmarks.peers import batched_map

SIDE, PEER_ROWS = sized((512, 8), quick=(64, 2))
BATCHES = (64, 128, 256)
PEER = f"Batched patches, from {PEER_ROWS} rows, writing nothing"


def run(inputs: Path, work: Path) -> Iterator[Row]:
    trained, raster = scenes.reef_run(inputs, work, "simclr"), scenes.bathymetry(inputs, (SIDE, SIDE))
    out, patches = work / "map.tif", batched_map.patches_of(raster)[:PEER_ROWS]
    part = functools.partial(batched_map.probabilities, geoprep_models.load(trained), patches)
    ours, *parts = race(
        lambda: geoprep_models.predict(trained, raster, extrapolate=True, report=False, out=out, overwrite=True),
        *(functools.partial(part, batch) for batch in BATCHES),
    )
    fastest, row_seconds = BATCHES[np.argmin(parts)], min(parts) / PEER_ROWS
    with rasterio.open(work / "map_probabilities.tif") as file:
        assert np.nanmax(np.abs(file.read()[:, :PEER_ROWS] - part(fastest))) < 1e-3
    yield Row(f"Map of {SIDE} x {SIDE} with all its layers, Python", ours, PEER, SIDE * row_seconds, 20)
    ours, started = race(
        command("predict", trained, raster, "--extrapolate", "-o", out, "--overwrite"),
        script(batched_map, trained, raster, PEER_ROWS, fastest),
    )
    yield Row(
        f"Map of {SIDE} x {SIDE} with its report, command", ours, PEER, started + (SIDE - PEER_ROWS) * row_seconds
    )
