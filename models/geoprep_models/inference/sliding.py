"""A patch encoder at every cell of a window: densely where it can, otherwise patch by patch."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoprep.raster.grid import Grid, Window
from geoprep.raster.stack import Stack
from geoprep.samples.patches import patches_at
from geoprep.store.schema import PatchShape
from geoprep_models.networks.dense import patch_count, strided_sums
from geoprep_models.networks.encoders import PatchEncoder
from geoprep_models.networks.models import Classifier

_BATCH_CELLS = 1 << 18


def runs_densely(model: Classifier) -> bool:
    encoder = model.encoder()
    return isinstance(encoder, PatchEncoder) and encoder.runs_densely


@dataclass(frozen=True)
class Slider:
    """Windows count map cells, each `stride` cells of `grid` wide. A map cell's patch is centred on it."""

    model: Classifier
    stack: Stack
    grid: Grid
    stride: int

    @functools.cached_property
    def shapes(self) -> dict[str, PatchShape]:
        arrays = self.model.spec.normalisation[self.model.modality]
        return {name: PatchShape.parse(name) or PatchShape(array.shape[1]) for name, array in arrays.items()}

    @functools.cached_property
    def _sample(self) -> functools.partial[np.ndarray]:
        return functools.partial(self.stack.sample, self.grid, method=self.stack.patch_method(self.grid))

    @torch.no_grad()
    def features(self, centres: np.ndarray) -> Tensor:
        """Of the patches at some (column, row) places of the grid."""
        step = max(1, _BATCH_CELLS // max(shape.size for shape in self.shapes.values()) ** 2)
        parts = []
        for start in range(0, len(centres), step):
            cut = patches_at(self._sample, centres[start : start + step], list(self.shapes.values()))
            batch = {
                name: torch.from_numpy(cut[shape.name]).to(self.model.device) for name, shape in self.shapes.items()
            }
            parts.append(self.model.embed(batch))
        return torch.cat(parts)

    @torch.no_grad()
    def projected(self, window: Window, wanted: np.ndarray, weight: Tensor) -> Tensor:
        """`weight @ features` for the wanted cells of a window, row by row."""
        span = max(shape.span for shape in self.shapes.values())
        sparse = 32 * wanted.sum() < (window.height + span) * (window.width + span) / 8
        if self.stride > 1 or sparse or not runs_densely(self.model):
            cells = np.argwhere(wanted)[:, ::-1] + np.array([window.left, window.top])
            return functional.linear(self.features((cells + 0.5) * self.stride), weight)
        encoder = self.model.encoder()
        assert isinstance(encoder, PatchEncoder)
        fields = {name: self._field(window, shape) for name, shape in self.shapes.items()}
        values = encoder.dense(fields, {name: shape.scale for name, shape in self.shapes.items()}, weight)[0]
        return values.flatten(0, 1) if wanted.all() else values[torch.from_numpy(wanted)]

    def _field(self, window: Window, shape: PatchShape) -> Tensor:
        """The cells of every patch in the window; at a larger scale, each is the mean of a square."""
        corner = np.array([[window.left, window.top]]) + 0.5 - shape.span / 2
        cells = torch.from_numpy(self._sample(corner, (window.height + shape.span - 1, window.width + shape.span - 1)))
        if shape.scale > 1:
            sums = strided_sums(cells.double(), 0, shape.scale, 1, patch_count(cells, shape.scale, 1))
            cells = (sums / shape.scale**2).float()
        return cells.to(self.model.device)
