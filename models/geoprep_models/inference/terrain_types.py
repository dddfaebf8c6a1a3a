"""Kinds of terrain without any label: clusters of a raster's features."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from geoprep.labels.legend import Legend
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.workers import Workers
from geoprep.samples.patches import Cutter
from geoprep.store.schema import PatchShape
from geoprep_models.inference.sliding import Slider
from geoprep_models.inference.spaces import Space

_SAMPLES = 4000


@dataclass(frozen=True)
class TerrainTypes:
    space: Space
    centres: np.ndarray  # the commonest type first

    @classmethod
    def found(cls, slider: Slider, count: int, seed: int, pool: Workers) -> TerrainTypes:
        base = slider.stack.base
        x, y = Cutter(slider.stack, [PatchShape(1)], 1).random_places(_SAMPLES, seed, pool)
        if not len(x):
            raise GeoprepError(f"{base.name} has no data.")
        centres = np.column_stack(slider.grid.cells_of(x, y, base.grid.crs))
        features = slider.features(centres[np.lexsort((centres[:, 0], centres[:, 1] // 256))]).cpu().numpy()
        space = Space.of(features, slider.model.encoder())
        clusters = KMeans(count, n_init=4, random_state=seed).fit(space.places(features))
        order = np.argsort(-np.bincount(clusters.labels_, minlength=count), kind="stable")
        return cls(space, clusters.cluster_centers_[order].astype(np.float32).round(5))

    @property
    def legend(self) -> Legend:
        numbers = range(1, len(self.centres) + 1)
        return Legend.of([f"Terrain type {number}" for number in numbers], numbers)

    def nearest(self, places: Tensor) -> Tensor:
        return torch.cdist(places, torch.from_numpy(self.centres).to(places.device)).argmin(dim=1) + 1
