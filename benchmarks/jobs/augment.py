"""Two views of each 32 x 32 patch: a random resized crop and flips."""

from collections.abc import Iterator
from pathlib import Path

import kornia.augmentation as kornia
import torch

from benchmarks.harness import Row, best_time
from geoprep_models.data.augment import Warp
from geoprep_models.recipes.schema import Augment

BATCH, BATCHES = 256, 20


def run(work: Path) -> Iterator[Row]:
    patches, settings = torch.randn(BATCH, 1, 32, 32), Augment(crop=0.25)
    peers = {
        mode: torch.nn.Sequential(
            kornia.RandomResizedCrop((32, 32), (0.25, 1), cropping_mode=mode),
            kornia.RandomHorizontalFlip(),
            kornia.RandomVerticalFlip(),
        )
        for mode in ("resample", "slice")
    }
    ours = best_time(lambda: [Warp(settings, patches)(patches) for _ in range(2 * BATCHES)])
    theirs = min(best_time(lambda peer=peer: [peer(patches) for _ in range(2 * BATCHES)]) for peer in peers.values())
    yield Row("Two augmented views", ours, "kornia, its faster mode", theirs, 2, BATCH * BATCHES)
