"""A segmenter over any window of a raster, from overlapping tiles blended without seams."""

from dataclasses import dataclass

import numpy as np
import torch

from geoprep.raster.grid import Grid, Window
from geoprep.raster.stack import AlignedStack
from geoprep_models.networks.models import Model

_BATCH_CELLS = 1 << 16


@dataclass(frozen=True)
class Blender:
    """Tiles of the training size overlap by half. They are fixed to the grid, so windows agree where they meet."""

    model: Model
    inputs: AlignedStack
    grid: Grid

    def _starts(self, low: int, high: int, side: int, size: int) -> list[int]:
        """The last tile is moved in to end at the edge, so that the network sees no more padding than in training."""
        starts = {*range(0, max(side - size, 0), max(size // 2, 1)), max(side - size, 0)}
        return sorted(start for start in starts if low - size < start < high)

    @torch.no_grad()
    def __call__(self, window: Window) -> np.ndarray:
        """Probabilities as (class, row, column); NaN where the raster has no data."""
        _, height, width = self.model.spec.normalisation["image"]["image"].shape
        tops = self._starts(window.top, window.bottom, self.grid.height, height)
        lefts = self._starts(window.left, window.right, self.grid.width, width)
        around = Window(tops[0], lefts[0], tops[-1] + height - tops[0], lefts[-1] + width - lefts[0])
        cells = self.inputs.read(around)
        places = [Window(top, left, height, width).relative_to(around) for top in tops for left in lefts]
        places = [place for place in places if not np.isnan(place.of(cells[0])).all()]
        fade = np.outer(*(np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2 for side in (height, width))).astype(
            np.float32
        )
        total = np.zeros((len(self.model.classes), around.height, around.width), np.float32)
        step = max(1, _BATCH_CELLS // (height * width))
        for start in range(0, len(places), step):
            batch = torch.from_numpy(np.stack([place.of(cells) for place in places[start : start + step]]))
            for place, shares in zip(
                places[start:], self.model(batch.to(self.model.device)).softmax(1).cpu().numpy(), strict=False
            ):
                place.of(total)[:] += shares * fade
        inner = window.relative_to(around)
        with np.errstate(invalid="ignore"):
            return np.where(
                np.isnan(inner.of(cells[0])), np.float32(np.nan), inner.of(total) / inner.of(total).sum(axis=0)
            )
