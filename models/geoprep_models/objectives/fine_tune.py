"""Train chosen encoders of a pretrained model under a new linear head. `evaluate --fine-tune` uses it."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep_models.data.batches import INDEX, Batch
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Section


class FineTune(Objective):
    class Settings(Section):
        inputs: tuple[str, ...] = ("patch",)

    settings: Settings

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.encoders = [model.encoder(kind) for kind in self.settings.inputs]
        self.arrays = [name for encoder in self.encoders for name in encoder.arrays]
        self.head = nn.Linear(sum(encoder.width for encoder in self.encoders), len(model.classes))

    def feeds(self) -> list[Feed]:
        return [Feed(self.arrays, np.flatnonzero(self.context.labels >= 0))]

    def logits(self, batch: Batch) -> Tensor:
        features = [encoder(encoder.view(batch, self.augment) if self.training else batch) for encoder in self.encoders]
        return self.head(torch.cat(features, dim=1))

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        return {"loss": functional.cross_entropy(self.logits(batches[0]).float(), self.labels[batches[0][INDEX]])}
