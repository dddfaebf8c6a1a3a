"""SimCLR steps on the same ResNet-18."""

import os
from collections.abc import Iterator
from pathlib import Path

import geoprep
from benchmarks import scenes
from benchmarks.device import DEVICE, NAME, ON_GPU, step_seconds
from benchmarks.harness import Row, sized
from benchmarks.peers import simclr_script

BATCH = sized(256, quick=16)
COUNT = BATCH * (200 if ON_GPU else 10)
WORKERS = (os.cpu_count() or 1) - 1 if ON_GPU else 0  # on a CPU, the network keeps every core busy


def run(inputs: Path, work: Path) -> Iterator[Row]:
    store, job = scenes.patch_store(work, COUNT), f"SimCLR step, ResNet-18, {NAME}"
    patches = simclr_script.relief(geoprep.open_store(store)["patch_32"])
    ours, by_sample, by_batch = step_seconds(
        "simclr-resnet18",
        store,
        work / "run",
        {"batch_size": BATCH},
        lambda: simclr_script.pretrain(simclr_script.views_by_sample(patches, BATCH, WORKERS), DEVICE),
        lambda: simclr_script.pretrain(simclr_script.views_by_batch(patches.to(DEVICE), BATCH), DEVICE),
    )
    yield Row(job, ours, "Script with per-sample transforms", by_sample, 5 if ON_GPU else 1.5, BATCH)
    yield Row(job, ours, "Script with kornia", by_batch, 1, BATCH)
