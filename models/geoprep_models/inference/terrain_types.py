"""Kinds of terrain without any label: clusters of a raster's features."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from geoprep.labels.legend import Legend
from geoprep.raster.grid import Window
from geoprep.raster.stack import AlignedStack
from geoprep.raster.writing.products import Product
from geoprep.results.map import ground_product
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.workers import Workers
from geoprep.samples.patches import Cutter
from geoprep.store.schema import PatchShape
from geoprep_models.heads.applicability import Space
from geoprep_models.inference.extent import Extent
from geoprep_models.inference.layers import Layers
from geoprep_models.inference.sliding import Slider
from geoprep_models.tasks.base import Layer

_SAMPLES = 4000


@dataclass(frozen=True)
class TerrainTypes(Layers[Slider]):
    space: Space
    centres: np.ndarray  # the commonest type first

    @classmethod
    def found(
        cls, slider: Slider, cells: AlignedStack, extent: Extent, count: int, seed: int, pool: Workers
    ) -> TerrainTypes:
        base = slider.stack.base
        x, y = Cutter(slider.stack, [PatchShape(1)], 1).random_places(_SAMPLES, seed, pool)
        if not len(x):
            raise GeoprepError(f"{base.name} has no data.")
        centres = np.column_stack(slider.grid.cells_of(x, y, base.grid.crs))
        features = slider.features(centres[np.lexsort((centres[:, 0], centres[:, 1] // 256))]).cpu().numpy()
        encoder = slider.model.encoder()
        space = Space.of(features, encoder.learned_width, encoder.level)
        clusters = KMeans(count, n_init=4, random_state=seed).fit(space.places(features))
        order = np.argsort(-np.bincount(clusters.labels_, minlength=count), kind="stable")
        return cls(
            slider,
            cells,
            slider.stack.bands,
            extent,
            space,
            clusters.cluster_centers_[order].astype(np.float32).round(5),
        )

    def products(self) -> dict[str, Product]:
        numbers = range(1, len(self.centres) + 1)
        legend = Legend.of([f"Terrain type {number}" for number in numbers], numbers)
        types = self.product(Layer(("class",), len(numbers), legend))
        return {"classes": types, "ground": ground_product(self.grid, len(self.space.bias))}

    def values(self, window: Window, known: np.ndarray, strange: np.ndarray) -> dict[str, Tensor]:
        parts = self.space.weight, self.space.bias, self.centres
        weight, bias, centres = (torch.from_numpy(part).to(self.answers.model.device) for part in parts)
        places = self.answers.projected(window, known, weight)[0] + bias
        need = torch.ones_like(places[:, 0])
        return {"classes": torch.cdist(places, centres).argmin(dim=1) + 1, "ground": torch.column_stack([need, places])}
