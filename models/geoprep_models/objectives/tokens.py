"""A segmentation head on a frozen encoder. Each image is encoded once, and its tokens are augmented instead."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep.runtime.errors import GeoprepError
from geoprep.store.reader import Store
from geoprep_models.data.batches import Batch
from geoprep_models.data.sources import MaskSources, require_masks
from geoprep_models.networks.models import SceneSegmenter
from geoprep_models.networks.scenes import TokenEncoder
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Recipe
from geoprep_models.tasks.masks import Masks, PixelLoss


class Tokens(Objective):
    class Settings(PixelLoss.Settings):
        rare_sampling: float = Field(0.0, ge=0)
        dropout: float = Field(0.2, ge=0, lt=1)  # of the encoder's channels
        splice: bool = True  # join the left of one image to the right of another

    trains_head = takes_several_stores = True
    model: SceneSegmenter
    settings: Settings

    def __init__(self, model: SceneSegmenter, context: Context) -> None:
        super().__init__(model, context)
        encoder = model.encoder()
        if not isinstance(encoder, TokenEncoder):
            raise GeoprepError(
                f"{context.recipe.name} needs DINOv2 as network.photo_encoder. For others, use segformer."
            )
        encoder.memory = {}
        self.loss, self.sources = PixelLoss(context, self.settings), MaskSources(context)

    @classmethod
    def task(cls, store: Store, recipe: Recipe) -> type[Masks]:
        require_masks(store, recipe, of_cameras=True)
        return Masks

    def feeds(self) -> list[Feed]:
        return self.sources.feeds(self.settings.rare_sampling)

    def tokens(self, batches: tuple[Batch, ...]) -> Tensor:
        encoder = self.model.scenes
        return torch.cat([encoder.maps(encoder.normalised(batch))[0] for batch in batches])

    def views(self, tokens: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The masks are twice as fine as the tokens."""
        if torch.rand(()) < 0.5:
            tokens, masks = tokens.flip(-1), masks.flip(-1)
        if self.settings.splice and torch.rand(()) < 0.5:
            cut = int(torch.randint(1, max(tokens.shape[-1], 2), ()))
            tokens[..., cut:], masks[..., 2 * cut :] = tokens[..., cut:].roll(1, 0), masks[..., 2 * cut :].roll(1, 0)
        return tokens, masks

    def logits(self, tokens: Tensor) -> Tensor:
        return self.model.head(self.model.decoder([functional.dropout2d(tokens, self.settings.dropout)]))

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        tokens = self.tokens(batches)
        tokens, masks = self.views(tokens, self.sources.class_indices(batches, 2 * tokens.shape[-1]))
        return {"loss": self.loss.enlarged(self.logits(tokens), masks)}
