"""Two views of each 32 x 32 patch: a random resized crop and a flip."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from benchmarks.device import DEVICE, NAME, race
from benchmarks.harness import Action, Row, sized
from benchmarks.peers.simclr_script import kornia_transform
from geoprep_models.data.augment import Warp
from geoprep_models.recipes.schema import Augment

BATCH, BATCHES = 256, sized(10, quick=1)
type Transform = Callable[[torch.Tensor], torch.Tensor]


def run(inputs: Path, work: Path) -> Iterator[Row]:
    patches, settings = torch.randn(BATCH, 1, 32, 32, device=DEVICE), Augment(crop=0.25, turn="none")

    def views(transform: Transform) -> Action:
        _check_views(transform)
        return lambda: [transform(patches).shape for _ in range(2 * BATCHES)]

    ours, *theirs = race(
        views(lambda batch: Warp(settings, batch)(batch)),
        *(views(kornia_transform(mode)) for mode in ("resample", "slice")),
    )
    yield Row(f"Two augmented views, {NAME}", ours, "kornia, its faster mode", min(theirs), 2, BATCH * BATCHES)


def _check_views(transform: Transform) -> None:
    """Views of a ramp show each crop's width and flip. Areas of 0.25 to 1 have a mean side of 0.78."""
    torch.manual_seed(0)
    middle_rows = transform(torch.linspace(0, 1, 32, device=DEVICE).repeat(BATCH, 1, 32, 1))[:, 0, 16]
    rise = middle_rows[:, -1] - middle_rows[:, 0]
    assert abs(rise.abs().mean() - 0.78) < 0.05
    assert abs((rise < 0).float().mean() - 0.5) < 0.15
