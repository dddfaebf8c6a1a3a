"""One encoder for both: the positive pair is a patch and its photo, in grey at the patch's size."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from geoprep.runtime.errors import GeoprepError
from geoprep_models.data.batches import Batch
from geoprep_models.data.pairs import PairSettings, pair_feed, paired, paired_modalities, shuffled_control
from geoprep_models.networks.losses import info_nce
from geoprep_models.networks.models import Model
from geoprep_models.networks.photo_encoders import GreyPhotoEncoder
from geoprep_models.objectives.base import Context, Feed, Objective, projection


class PairedShared(Objective):
    class Settings(PairSettings):
        temperature: float = Field(0.2, gt=0)
        lone_patches: bool = False  # add patches that have no photo as ordinary SimCLR pairs

    settings: Settings
    modalities = staticmethod(paired_modalities)
    controls = staticmethod(shuffled_control)

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        if context.recipe.network.photo_encoder != "shared":
            raise GeoprepError("paired_shared needs network.photo_encoder=shared.")
        self.project = projection(model.encoder("patch").learned_width, 256)

    def feeds(self) -> list[Feed]:
        pairs = pair_feed(self.context, self.model.encoder("patch").arrays, self.settings.shuffled)
        if not self.settings.lone_patches:
            return [pairs]
        lone = np.flatnonzero(~self.context.store["has_photo"])
        if len(lone) < 2:
            raise GeoprepError(f"{self.context.store.path} has no patches without photos. Make it with --random N.")
        return [pairs, Feed(self.model.encoder("patch").arrays, lone)]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        patches, photos = self.model.encoder("patch"), self.model.encoder("photo")
        assert isinstance(photos, GreyPhotoEncoder)
        pairs, lone = paired(batches[0]), batches[1:]
        views = [patches.view(batch, self.augment) for batch in (pairs, *lone)]
        views += [
            photos.as_patches(photos.view(pairs, self.augment)),
            *(patches.view(batch, self.augment) for batch in lone),
        ]
        together = {name: torch.cat([view[name] for view in views]) for name in patches.arrays}
        first, second = self.project(patches.learned(together)).chunk(2)
        return info_nce(first, second, self.settings.temperature)
