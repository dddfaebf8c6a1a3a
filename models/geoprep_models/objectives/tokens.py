"""A segmentation head on a frozen encoder. Each image is encoded once, and its tokens are augmented instead."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep.runtime.errors import GeoprepError
from geoprep_models.data.batches import Batch
from geoprep_models.networks.models import Model
from geoprep_models.networks.scenes import TokenEncoder
from geoprep_models.objectives.base import Context
from geoprep_models.objectives.scene import Scene
from geoprep_models.objectives.segment import Segment


class Tokens(Scene):
    class Settings(Segment.Settings):
        rare_sampling: float = Field(0.0, ge=0)
        dropout: float = Field(0.2, ge=0, lt=1)  # of the encoder's channels
        splice: bool = True  # join the left of one image to the right of another

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        encoder = model.encoder()
        if not isinstance(encoder, TokenEncoder):
            raise GeoprepError(
                f"{context.recipe.name} needs DINOv2 as network.photo_encoder. For others, use segformer."
            )
        encoder.memory = {}

    def tokens(self, batches: tuple[Batch, ...]) -> Tensor:
        encoder = self.model.encoder()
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
        tokens, masks = self.views(tokens, self.class_indices(batches, 2 * tokens.shape[-1]))
        return {"loss": self.mask_loss(self.logits(tokens), masks)}
