"""A step of SegFormer-B0."""

from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import SegformerConfig, SegformerForSemanticSegmentation

import geoprep
from benchmarks import scenes
from benchmarks.device import DEVICE, NAME, ON_GPU, step_seconds
from benchmarks.harness import Row, sized
from benchmarks.peers import unet_script

BATCH, SIDE = 32 if ON_GPU else 8, sized(256, quick=64)


class Enlarged(SegformerForSemanticSegmentation):
    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits = super().forward(images / 255).logits
        return torch.nn.functional.interpolate(logits, images.shape[2:], mode="bilinear")


def run(inputs: Path, work: Path) -> Iterator[Row]:
    store = geoprep.open_store(scenes.labelled_store(work, "images", 15 * BATCH, SIDE))
    images, masks = (torch.from_numpy(store[name]).to(DEVICE) for name in ("image", "mask"))
    ours, theirs = step_seconds(
        "segformer",
        store,
        work / "run",
        {"batch_size": BATCH, "network.photo_size": SIDE},
        lambda: unet_script.train(Enlarged(SegformerConfig(num_labels=2)), images, masks, BATCH),
    )
    yield Row(f"SegFormer-B0 step, {SIDE} x {SIDE}, {NAME}", ours, "transformers", theirs, 1, BATCH)
