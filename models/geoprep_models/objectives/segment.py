"""Per-pixel supervision: any mix of cross-entropy, focal and Dice losses."""

import torch
from pydantic import Field
from torch import Tensor

from geoprep.legend import IGNORED_PIXEL
from geoprep_models.data.augment import Warp
from geoprep_models.data.batches import Batch
from geoprep_models.networks.losses import class_weights, pixel_losses
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Section


class Segment(Objective):
    class Settings(Section):
        cross_entropy: float = Field(1.0, ge=0)
        focal: float = Field(0.0, ge=0)
        dice: float = Field(0.0, ge=0)
        balance: float = Field(0.5, ge=0, le=1)  # 0 weighs pixels equally, 1 classes

    trains_head = True
    segments = True
    weights: Tensor
    index_of: Tensor

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        counts = context.pixel_counts(self.training_labels())
        # Classes of a few pixels would otherwise get weights that swamp the rest.
        self.register_buffer(
            "weights", class_weights(counts + 1e-3 * counts.sum(), self.settings.balance), persistent=False
        )
        codes = torch.arange(IGNORED_PIXEL + 1).numpy()
        self.register_buffer("index_of", torch.from_numpy(model.spec.legend.indices(codes)).float(), persistent=False)

    def feeds(self) -> list[Feed]:
        return [Feed(["image", "mask"], self.training_labels())]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        warp = Warp(self.augment, batches[0]["image"])
        view = self.model.encoder().view(batches[0], self.augment, warp)
        truth = warp(self.index_of[batches[0]["mask"].long()][:, None], nearest=True)[:, 0].long()
        truth = truth.masked_fill(view["image"][:, 0].isnan(), -1)
        losses = pixel_losses(
            self.model(view), truth, self.weights, [name for name, share in self._shares.items() if share]
        )
        return {"loss": torch.stack([self._shares[name] * loss for name, loss in losses.items()]).sum()}

    @property
    def _shares(self) -> dict[str, float]:
        return self.settings.model_dump(exclude={"balance"})
