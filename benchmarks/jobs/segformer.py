"""A step of SegFormer-B0 on images of 256 x 256."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from transformers import SegformerConfig, SegformerForSemanticSegmentation

import geoprep
from benchmarks.harness import Row, step_seconds
from benchmarks.peers import unet_script
from geoprep.synthetic.mars import write_scenes
from geoprep_models.objectives.scene import Scene


class Enlarged(SegformerForSemanticSegmentation):
    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits = super().forward(images.expand(-1, 3, -1, -1) / 255).logits
        return torch.nn.functional.interpolate(logits, images.shape[2:], mode="bilinear")


def run(work: Path) -> Iterator[Row]:
    store = geoprep.images(
        write_scenes(work / "mars", 20), classes="ai4mars", grey=True, out=work / "mars.zarr", overwrite=True
    )
    ours = step_seconds(Scene, "segformer", store, work, {"steps": 6, "network.photo_size": 256}, warm=1)
    images, masks = (torch.from_numpy(store[name]) for name in ("image", "mask"))
    theirs = np.diff(unet_script.train(Enlarged(SegformerConfig(num_labels=4)), images, masks, 6, 8)[1:]).mean()
    yield Row("SegFormer-B0 step, 256 x 256", ours, "transformers", theirs, 1, 8)
