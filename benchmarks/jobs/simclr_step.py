"""SimCLR steps on the same ResNet-18, on the GPU if there is one. Needs no GDAL."""

import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import geoprep
import geoprep_models
from benchmarks import scenes
from benchmarks.harness import Row
from benchmarks.peers import simclr_script
from geoprep.tasks import available_cores
from geoprep_models.objectives.simclr import SimCLR


def run(work: Path) -> Iterator[Row]:
    gpu = torch.cuda.is_available()
    store, steps, warm = scenes.patch_store(work, 20_000), 300 if gpu else 14, 50 if gpu else 3
    ours: list[float] = []
    with mock.patch.object(SimCLR, "after_step", lambda *_: ours.append(time.perf_counter())):
        settings = {"steps": steps, "device": "cuda" if gpu else "cpu"}
        geoprep_models.train("simclr-resnet18", store, out=work / "run", set=settings, overwrite=True)
    patches = simclr_script.relief(geoprep.open_store(store)["patch_32"])
    _, theirs = simclr_script.pretrain(patches, steps, str(settings["device"]), available_cores() - 1 if gpu else 0)
    seconds = [float(np.diff(clock[warm:]).mean()) for clock in (ours, theirs)]
    job = f"SimCLR, ResNet-18, {torch.cuda.get_device_name() if gpu else 'CPU'}"
    yield Row(job, seconds[0], "per-sample transforms", seconds[1], 5 if gpu else 1.5, 256)
