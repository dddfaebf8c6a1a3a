"""A prediction for every cell of 512 x 512, against one patch for each cell in batches."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import torch

import geoprep
import geoprep_models
from benchmarks import scenes
from benchmarks.harness import GEOPREP, Row, best_time, command_time
from geoprep.synthetic.reef import generate_reef

PEER_ROWS = 64


def reef_run(work: Path, recipe: str) -> Path:
    """Briefly trained, since the weights do not change the time."""
    out = work / f"map-{recipe}"
    if not out.exists():
        generate_reef(512, seed=11).write(work / "small-reef")
        files = (work / "small-reef" / "bathymetry.tif", work / "small-reef" / "dives.csv")
        store = geoprep.patches(*files, label="habitat", size=32, out=work / "small-reef.zarr", overwrite=True)
        geoprep_models.train(recipe, store, set={"steps": 20}, out=out)
    return out


def run(work: Path) -> Iterator[Row]:
    path = reef_run(work, "simclr")
    raster = scenes.bathymetry(work, "square", (512, 512))
    out = work / "map.tif"
    with rasterio.open(raster) as file:
        cells = np.pad(file.read(1, masked=True).filled(np.nan).astype(float), 16, constant_values=np.nan)
    corners = torch.from_numpy((cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]) / 4).float()
    model = geoprep_models.load(path)
    patches = corners.unfold(0, 32, 1).unfold(1, 32, 1)
    rows = []
    with torch.no_grad():
        theirs = best_time(
            lambda: rows.extend(model(row[:, None].contiguous()).softmax(1) for row in patches[:PEER_ROWS]), 1
        )
    theirs, peer = theirs * 512 / PEER_ROWS, f"batched patches, from {PEER_ROWS} rows"
    with torch.no_grad():
        fields = {"patch_32": corners[None, None]}
        dense = best_time(lambda: model.encoder().dense(fields, {"patch_32": 1}, model.head.weight).softmax(-1))
    yield Row("Map of 512 x 512, the network alone", dense, peer, theirs, 20)
    ours = best_time(lambda: geoprep_models.predict(path, raster, report=False, out=out, overwrite=True))
    with rasterio.open(work / "map_probabilities.tif") as file:
        assert np.nanmax(np.abs(file.read()[:, :PEER_ROWS] - torch.stack(rows).permute(2, 0, 1).numpy())) < 1e-3
    yield Row("Map of 512 x 512 with all its layers, Python", ours, peer, theirs, 20)
    command = command_time(*GEOPREP, "predict", path, raster, "-o", out, "--overwrite", repeats=1)
    yield Row("Map of 512 x 512 with its report, command", command, peer, theirs, 2)
