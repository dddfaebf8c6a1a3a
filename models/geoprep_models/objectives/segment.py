"""Per-pixel supervision on tiles of rasters."""

import numpy as np
import torch
from torch import Tensor

from geoprep.labels.legend import IGNORED_PIXEL
from geoprep.store.reader import Store
from geoprep_models.data.augment import Warp
from geoprep_models.data.batches import Batch
from geoprep_models.data.sources import require_masks
from geoprep_models.networks.models import Segmenter
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Recipe
from geoprep_models.tasks.masks import Masks, PixelLoss


class Segment(Objective):
    Settings = PixelLoss.Settings
    trains_head = True
    model: Segmenter
    settings: PixelLoss.Settings
    index_of: Tensor

    def __init__(self, model: Segmenter, context: Context) -> None:
        super().__init__(model, context)
        self.loss = PixelLoss(context, self.settings)
        indices = model.spec.legend.indices(np.arange(IGNORED_PIXEL + 1))
        self.register_buffer("index_of", torch.from_numpy(indices).float(), persistent=False)

    @classmethod
    def task(cls, store: Store, recipe: Recipe) -> type[Masks]:
        require_masks(store, recipe, of_cameras=False)
        return Masks

    def feeds(self) -> list[Feed]:
        return [Feed(["image", "mask"], self.context.labelled())]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        warp = Warp(self.augment, batches[0]["image"])
        view = self.model.encoder().view(batches[0], self.augment, warp)
        truth = warp(self.index_of[batches[0]["mask"].long()][:, None], nearest=True)[:, 0].long()
        truth = truth.masked_fill(view["image"][:, 0].isnan(), -1)
        return {"loss": self.loss(self.model(view), truth)}
