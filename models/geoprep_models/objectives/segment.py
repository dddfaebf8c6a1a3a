"""Per-pixel supervision: any mix of cross-entropy, focal and Dice losses."""

import torch
from pydantic import Field
from torch import Tensor

from geoprep.labels.legend import IGNORED_PIXEL
from geoprep.runtime.errors import GeoprepError
from geoprep.store.reader import Store
from geoprep_models.data.augment import Warp
from geoprep_models.data.batches import Batch
from geoprep_models.networks.losses import class_weights, pixel_losses
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Recipe, Section


class Segment(Objective):
    class Settings(Section):
        cross_entropy: float = Field(1.0, ge=0)
        focal: float = Field(0.0, ge=0)
        dice: float = Field(0.0, ge=0)
        balance: float = Field(0.5, ge=0, le=1)  # 0 weighs pixels equally, 1 classes

    trains_head = segments = True
    for_cameras = False
    weights: Tensor
    rarity: Tensor
    index_of: Tensor

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        counts = context.pixel_counts(self.training_labels())
        # Classes of a few pixels would otherwise get weights that swamp the rest.
        self.register_buffer(
            "weights", class_weights(counts + 1e-3 * counts.sum(), self.settings.balance), persistent=False
        )
        self.register_buffer("rarity", class_weights(counts + 1e-3 * counts.sum(), 1), persistent=False)
        codes = torch.arange(IGNORED_PIXEL + 1).numpy()
        self.register_buffer("index_of", torch.from_numpy(model.spec.legend.indices(codes)).float(), persistent=False)

    @classmethod
    def modalities(cls, store: Store, recipe: Recipe) -> list[str]:
        cameras = store.header.kind == "images"
        if cameras != cls.for_cameras:
            held, remedy = ("camera images", "segformer") if cameras else ("rasters", "unet")
            raise GeoprepError(f"{store.path} holds {held}, which {recipe.name} is not for. Use {remedy}.")
        return super().modalities(store, recipe)

    def feeds(self) -> list[Feed]:
        return [Feed(["image", "mask"], self.training_labels())]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        warp = Warp(self.augment, batches[0]["image"])
        view = self.model.encoder().view(batches[0], self.augment, warp)
        truth = warp(self.index_of[batches[0]["mask"].long()][:, None], nearest=True)[:, 0].long()
        truth = truth.masked_fill(view["image"][:, 0].isnan(), -1)
        return {"loss": self.pixel_loss(self.model(view), truth)}

    def pixel_loss(self, logits: Tensor, truth: Tensor) -> Tensor:
        shares = {name: share for name in ("cross_entropy", "focal", "dice") if (share := getattr(self.settings, name))}
        losses = pixel_losses(logits, truth, self.weights, list(shares))
        return torch.stack([shares[name] * loss for name, loss in losses.items()]).sum()
