"""A step of the reference U-Net."""

from collections.abc import Iterator
from pathlib import Path

import torch

import geoprep
from benchmarks import scenes
from benchmarks.device import DEVICE, NAME, ON_GPU, step_seconds
from benchmarks.harness import Row, sized
from benchmarks.peers import unet_script

BATCH, SIDE = 32 if ON_GPU else 4, sized(96, quick=32)


def run(inputs: Path, work: Path) -> Iterator[Row]:
    store = geoprep.open_store(scenes.labelled_store(work, "tiles", 15 * BATCH, SIDE))
    images, masks = (torch.from_numpy(store[name]).to(DEVICE) for name in ("image", "mask"))
    ours, theirs = step_seconds(
        "unet-reference",
        store,
        work / "run",
        {"batch_size": BATCH},
        lambda: unet_script.train(unet_script.UNet(2), images, masks, BATCH),
    )
    yield Row(f"U-Net step, {SIDE} x {SIDE}, {NAME}", ours, "Script", theirs, 1, BATCH)
