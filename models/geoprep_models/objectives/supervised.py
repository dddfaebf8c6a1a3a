"""Cross-entropy on each sample's label."""

from pydantic import Field
from torch import Tensor

from geoprep_models.data.batches import INDEX, Batch
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Section
from geoprep_models.tasks.classes import ClassLoss


class Supervised(Objective):
    class Settings(Section):
        balance: float = Field(0.5, ge=0, le=1)  # 0 weighs samples equally, 1 classes
        smoothing: float = Field(0.05, ge=0, lt=1)

    trains_head = True
    settings: Settings

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.training_labels()
        self.loss = ClassLoss(context, self.settings.balance, self.settings.smoothing)

    def feeds(self) -> list[Feed]:
        return [Feed(self.model.arrays, self.training_labels())]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        labels = self.labels[batches[0][INDEX]]
        logits = self.model(self.model.encoder().view(batches[0], self.augment)).float()
        return {"loss": self.loss(logits, labels), "accuracy": (logits.argmax(1) == labels).float().mean()}
