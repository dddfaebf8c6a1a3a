"""A segmentation head on a frozen encoder. Each image is encoded once, and its tokens are augmented instead."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep.errors import GeoprepError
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

    replayable = False

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        encoder = model.encoder()
        if not isinstance(encoder, TokenEncoder):
            raise GeoprepError(
                f"{context.recipe.name} needs DINOv2 as network.photo_encoder. For others, use segformer."
            )
        encoder.memory = {}

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        encoder = self.model.encoder()
        tokens = torch.cat([encoder.maps(encoder.normalised(batch))[0] for batch in batches])
        side = tokens.shape[-1]
        masks = self.class_indices(batches, 2 * side)
        if torch.rand(()) < 0.5:
            tokens, masks = tokens.flip(-1), masks.flip(-1)
        if self.settings.splice and torch.rand(()) < 0.5:
            cut = int(torch.randint(1, max(side, 2), ()))
            tokens[..., cut:], masks[..., 2 * cut :] = tokens[..., cut:].roll(1, 0), masks[..., 2 * cut :].roll(1, 0)
        features = self.model.decoder([functional.dropout2d(tokens, self.settings.dropout)])
        return {"loss": self.mask_loss(self.model.head(features), masks)}
