"""SimCLR: two views of one sample should be nearer each other than to any other sample."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from geoprep_models.data.batches import Batch
from geoprep_models.networks.losses import info_nce
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective, projection
from geoprep_models.recipes.schema import Section


class SimCLR(Objective):
    class Settings(Section):
        temperature: float = Field(0.2, gt=0)
        hidden: int = Field(256, ge=1)

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.project = projection(self.model.encoder().learned_width, self.settings.hidden)

    @classmethod
    def sees_everything(cls, modalities: list[str]) -> bool:
        return True

    def feeds(self) -> list[Feed]:
        return [Feed(self.model.arrays, np.arange(len(self.context.store)))]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        encoder = self.model.encoder()
        twice = {name: torch.cat([batches[0][name]] * 2) for name in encoder.arrays}
        first, second = self.project(encoder.learned(encoder.view(twice, self.augment))).chunk(2)
        return info_nce(first, second, self.settings.temperature)
