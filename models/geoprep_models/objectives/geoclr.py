"""GeoCLR: the positive is another sample close by, so features learn what neighbouring places share."""

import numpy as np
import torch
from pydantic import Field
from scipy.spatial import cKDTree
from torch import Tensor

from geoprep.runtime.errors import GeoprepError
from geoprep.splits.layout import Layout
from geoprep_models.data.batches import PARTNER, Batch
from geoprep_models.networks.losses import info_nce
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, SelfSupervised, projection
from geoprep_models.objectives.simclr import SimCLR

_CANDIDATES, _PARTNERS = 32, 4


class GeoCLR(SelfSupervised):
    class Settings(SimCLR.Settings):
        radius: float = Field(0.5, gt=0)  # in footprints; a sample with no neighbour that close is its own positive

    settings: Settings

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.project = projection(model.encoder().learned_width, self.settings.hidden)

    def feeds(self) -> list[Feed]:
        store, samples = self.context.store, self.every_sample()
        if "x" not in store:
            raise GeoprepError(f"geoclr needs positions, and {store.path} has none. Use simclr.")
        layout = Layout.of(store)
        places = layout.places[samples] / layout.reach
        distances, found = cKDTree(places).query(places, _CANDIDATES + 1, distance_upper_bound=self.settings.radius)
        others = np.isfinite(distances).sum(axis=1, keepdims=True) - 1
        draws = np.random.default_rng(self.context.seed).random((len(samples), _PARTNERS))
        partners = np.take_along_axis(found, np.minimum(1 + (draws * others).astype(int), others), axis=1)
        arrays = [prefix + name for name in self.model.arrays for prefix in ("", PARTNER)]
        return [Feed(arrays, np.repeat(samples, _PARTNERS), samples[partners].ravel())]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        both = {name: torch.cat([batches[0][name], batches[0][PARTNER + name]]) for name in self.model.arrays}
        first, second = self.project(self.viewed(self.model.encoder(), both, 1)).chunk(2)
        return info_nce(first, second, self.settings.temperature)
