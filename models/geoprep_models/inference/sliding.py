"""A patch encoder at every cell of a window: densely where it can, otherwise patch by patch."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoprep.context import CONTEXT, POSITION
from geoprep.raster.grid import Grid, Window
from geoprep.raster.pyramid import Pyramid
from geoprep.raster.stack import Sampler, Stack
from geoprep.samples.patches import patches_at
from geoprep.store.schema import PatchShape
from geoprep_models.heads.base import Head
from geoprep_models.heads.trust import Trust
from geoprep_models.networks.context import ContextEncoder
from geoprep_models.networks.dense import patch_count, strided_sums
from geoprep_models.networks.encoders import PatchEncoder
from geoprep_models.networks.models import SampleModel
from geoprep_models.tasks.base import Task

_BATCH_CELLS = 1 << 18


def runs_densely(model: SampleModel) -> bool:
    encoder = model.encoder()
    return isinstance(encoder, PatchEncoder) and encoder.runs_densely


@dataclass(frozen=True)
class Slider:
    """Windows count map cells, each `stride` cells of `grid` wide. A map cell's patch is centred on it."""

    block: ClassVar[int] = 256  # map cells along the side of one task
    model: SampleModel
    task: Task[Any]
    stack: Stack
    grid: Grid
    stride: int

    @functools.cached_property
    def shapes(self) -> dict[str, PatchShape]:
        arrays = {name: array for name, array in self.model.spec.inputs.items() if name in self.model.arrays}
        return {name: PatchShape.parse(name) or PatchShape(array.shape[1]) for name, array in arrays.items()}

    @functools.cached_property
    def _sample(self) -> Sampler:
        return self.stack.sampler(self.grid)

    @functools.cached_property
    def _pyramid(self) -> Pyramid:
        return Pyramid.of(self.stack, self.grid)

    def _context(self, centres: np.ndarray) -> Tensor | None:
        return torch.from_numpy(self._pyramid.at(centres)).to(self.model.device) if self.model.spec.context else None

    @torch.no_grad()
    def features(self, centres: np.ndarray, context: Tensor | None = None) -> Tensor:
        """Of the samples at some (column, row) places of the grid."""
        context = self._context(centres) if context is None else context
        step = max(1, _BATCH_CELLS // max((shape.size for shape in self.shapes.values()), default=1) ** 2)
        parts = []
        for part in (slice(start, start + step) for start in range(0, len(centres), step)):
            cut = patches_at(self._sample, centres[part], list(self.shapes.values()))
            batch = {
                name: torch.from_numpy(cut[shape.name]).to(self.model.device) for name, shape in self.shapes.items()
            }
            parts.append(self.model.embed(batch if context is None else batch | {CONTEXT: context[part]}))
        return torch.cat(parts)

    def at(self, window: Window, wanted: np.ndarray) -> tuple[Tensor, Tensor | None]:
        """The estimates for the wanted cells, and their places in the space of the area of applicability."""
        head, trust = self.model.head, self.model.trust
        assert head is not None
        maps: list[Head | Trust] = [head, trust] if trust.has_area else [head]
        projected, position = self.projected(window, wanted, torch.cat([part.weight for part in maps]))
        projected += torch.cat([part.bias for part in maps])
        own, places = projected.tensor_split([len(head.bias)], dim=1)
        estimates = self.task.estimates(head.finish(own, position) / trust.temperature)
        return estimates, places.contiguous() if trust.has_area else None

    @torch.no_grad()
    def projected(self, window: Window, wanted: np.ndarray, weight: Tensor) -> tuple[Tensor, Tensor | None]:
        """`weight @ features` for the wanted cells of a window, row by row; and their positions, if the model asks."""
        centres = (np.argwhere(wanted)[:, ::-1] + np.array([window.left, window.top]) + 0.5) * self.stride
        context, encoder = self._context(centres), self.model.encoder()
        position = None if context is None else context[:, -len(POSITION) :]
        span = max((shape.span for shape in self.shapes.values()), default=0)
        sparse = 32 * wanted.sum() < (window.height + span) * (window.width + span) / 8
        if self.stride > 1 or sparse or not self.shapes or not runs_densely(self.model):
            return functional.linear(self.features(centres, context), weight), position
        assert isinstance(encoder, PatchEncoder)
        fields = {name: self._field(window, shape) for name, shape in self.shapes.items()}
        values = encoder.dense(fields, {name: shape.scale for name, shape in self.shapes.items()}, weight)[0]
        values = values.flatten(0, 1) if wanted.all() else values[torch.from_numpy(wanted)]
        if isinstance(encoder, ContextEncoder) and context is not None:
            values.addmm_(encoder.context(context), weight[:, encoder.learned_width :].T)
        return values, position

    def _field(self, window: Window, shape: PatchShape) -> Tensor:
        """The cells of every patch in the window; at a larger scale, each is the mean of a square."""
        corner = np.array([[window.left, window.top]]) + 0.5 - shape.span / 2
        cells = torch.from_numpy(self._sample(corner, (window.height + shape.span - 1, window.width + shape.span - 1)))
        if shape.scale > 1:
            sums = strided_sums(cells.double(), 0, shape.scale, 1, patch_count(cells, shape.scale, 1))
            middles = cells[:, self._sample.categories, shape.scale // 2 :, shape.scale // 2 :]
            cells = (sums / shape.scale**2).float()
            cells[:, self._sample.categories] = middles[..., : cells.shape[2], : cells.shape[3]]
        return cells.to(self.model.device)
