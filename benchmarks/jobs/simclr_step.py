"""SimCLR steps on the same ResNet-18, on the GPU if there is one. Needs no GDAL."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import geoprep
from benchmarks import scenes
from benchmarks.harness import Row, step_seconds
from benchmarks.peers import simclr_script
from geoprep.runtime.workers import available_cores
from geoprep_models.objectives.simclr import SimCLR


def run(work: Path) -> Iterator[Row]:
    gpu = torch.cuda.is_available()
    store = scenes.patch_store(work, 20_000)
    steps = 300 if gpu else 9
    warm = 50 if gpu else 2
    settings = {"steps": steps, "device": "cuda" if gpu else "cpu"}
    ours = step_seconds(SimCLR, "simclr-resnet18", store, work, settings, warm)
    patches = simclr_script.relief(geoprep.open_store(store)["patch_32"])
    _, theirs = simclr_script.pretrain(patches, steps, str(settings["device"]), available_cores() - 1 if gpu else 0)
    job = f"SimCLR, ResNet-18, {torch.cuda.get_device_name() if gpu else 'CPU'}"
    yield Row(job, ours, "per-sample transforms", np.diff(theirs[warm:]).mean(), 5 if gpu else 1.5, 256)
