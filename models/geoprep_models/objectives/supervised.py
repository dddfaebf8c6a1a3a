"""Cross-entropy on each sample's label."""

import numpy as np
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep_models.data.batches import INDEX, Batch
from geoprep_models.networks.losses import class_weights
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Section


class Supervised(Objective):
    class Settings(Section):
        balance: float = Field(0.5, ge=0, le=1)  # 0 weighs samples equally, 1 classes
        smoothing: float = Field(0.05, ge=0, lt=1)

    trains_head = True
    weights: Tensor

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        counts = np.bincount(context.labels[self.training_labels()], minlength=len(model.classes))
        self.register_buffer("weights", class_weights(counts, self.settings.balance), persistent=False)

    def feeds(self) -> list[Feed]:
        return [Feed(self.model.arrays, self.training_labels())]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        labels = self.labels[batches[0][INDEX]]
        logits = self.model(self.model.encoder().view(batches[0], self.augment)).float()
        losses = functional.cross_entropy(logits, labels, reduction="none", label_smoothing=self.settings.smoothing)
        return {"loss": (losses * self.weights[labels]).mean(), "accuracy": (logits.argmax(1) == labels).float().mean()}
