"""A step of the reference U-Net; and the default recipe against four epochs of the plain script."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import jaccard_score

import geoprep
import geoprep_models
from benchmarks.harness import Row, step_seconds
from benchmarks.peers import unet_script
from geoprep.synthetic.country import write_country
from geoprep_models.objectives.segment import Segment


def _tiles(work: Path, size: int) -> tuple[geoprep.Store, torch.Tensor, torch.Tensor]:
    options = {"classes": "nmd5", "crs": 3006, "res": 20, "size": size, "out": work / "land.zarr", "overwrite": True}
    store = geoprep.tiles(work / "country" / "dem", work / "country" / "landcover.tif", **options)
    geoprep.split(store)
    return (
        store,
        torch.from_numpy(store["image"]),
        torch.from_numpy(store.header.classes.indices(store["mask"]).astype(np.uint8)),
    )


def run(work: Path) -> Iterator[Row]:
    write_country(work / "country", 900, seed=11)
    store, images, masks = _tiles(work, 96)
    ours = step_seconds(Segment, "unet-reference", store, work, {"steps": 5, "batch_size": 4}, warm=1)
    theirs = np.diff(unet_script.train(unet_script.UNet(5), images, masks, 5, 4)[1:]).mean()
    yield Row("U-Net step, 96 x 96", ours, "plain script", theirs, 1, 4)

    store, images, masks = _tiles(work, 48)
    known = store["split"] == 0
    tested = store["split"] == 2
    network = unet_script.UNet(5)
    start = time.perf_counter()
    unet_script.train(network, images[known], masks[known], 4 * (known.sum() // 8), 8)
    with torch.no_grad():
        labelled = masks[tested] != 255
        truth, guesses = masks[tested][labelled], network(images[tested]).argmax(1)[labelled]
    score = jaccard_score(truth, guesses, labels=truth.unique(), average="macro")
    theirs = time.perf_counter() - start
    start = time.perf_counter()
    metrics = geoprep_models.train("unet", store, set={"steps": 120}, out=work / "run", overwrite=True).metrics
    assert metrics and metrics["test"]["miou"] >= score, "geoprep did not reach the script's score"
    job = f"Default U-Net, 120 steps with its controls, to mIoU {metrics['test']['miou']:.2f}"
    yield Row(job, time.perf_counter() - start, f"plain script, 4 epochs, to {score:.2f}", theirs, 4)
