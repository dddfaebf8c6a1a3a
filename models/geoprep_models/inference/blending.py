"""A segmenter over any window of a raster, from overlapping tiles blended without seams."""

import itertools
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from geoprep.raster.grid import Grid, Window
from geoprep.raster.stack import AlignedStack
from geoprep_models.networks.models import Model
from geoprep_models.tasks.base import Task

_BATCH_CELLS = 1 << 16


@dataclass(frozen=True)
class Blender:
    """Tiles of the training size overlap by half. They are fixed to the grid, so windows agree where they meet."""

    block: ClassVar[int] = 512
    stride: ClassVar[int] = 1
    model: Model
    task: Task[Any]
    inputs: AlignedStack
    grid: Grid

    def _starts(self, low: int, high: int, side: int, size: int) -> list[int]:
        """The last tile is moved in to end at the edge, so that the network sees no more padding than in training."""
        starts = {*range(0, max(side - size, 0), max(size // 2, 1)), max(side - size, 0)}
        return sorted(start for start in starts if low - size < start < high)

    @torch.no_grad()
    def at(self, window: Window, wanted: np.ndarray) -> tuple[Tensor, None]:
        """The estimates for the wanted cells of a window, row by row."""
        _, height, width = self.model.spec.inputs["image"].shape
        tops = self._starts(window.top, window.bottom, self.grid.height, height)
        lefts = self._starts(window.left, window.right, self.grid.width, width)
        around = Window(tops[0], lefts[0], tops[-1] + height - tops[0], lefts[-1] + width - lefts[0])
        cells = self.inputs.read(around)
        places = [Window(top, left, height, width).relative_to(around) for top in tops for left in lefts]
        places = [place for place in places if not np.isnan(place.of(cells[0])).all()]
        fade = np.outer(*(np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2 for side in (height, width))).astype(
            np.float32
        )
        total = np.zeros((len(self.task.outputs), around.height, around.width), np.float32)
        weight = np.zeros(total.shape[1:], np.float32)
        for some in itertools.batched(places, max(1, _BATCH_CELLS // (height * width)), strict=False):
            batch = torch.from_numpy(np.stack([place.of(cells) for place in some])).to(self.model.device)
            for place, estimates in zip(some, self.task.estimates(self.model(batch)).cpu().numpy(), strict=True):
                place.of(total)[:] += estimates * fade
                place.of(weight)[:] += fade
        inner = window.relative_to(around)
        return torch.from_numpy((inner.of(total)[:, wanted] / inner.of(weight)[wanted]).T), None
