"""Supervised contrast: every view of the same class is a positive."""

from pydantic import Field
from torch import Tensor

from geoprep_models.data.batches import INDEX, Batch
from geoprep_models.networks.losses import supervised_contrast
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective, projection
from geoprep_models.recipes.schema import Section


class SupCon(Objective):
    class Settings(Section):
        temperature: float = Field(0.1, gt=0)

    settings: Settings

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.project = projection(model.encoder().learned_width, 256)

    def feeds(self) -> list[Feed]:
        return [Feed(self.model.arrays, self.training_labels())]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        views = self.project(self.viewed(self.model.encoder(), batches[0], 2))
        return {"loss": supervised_contrast(views, self.labels[batches[0][INDEX]].repeat(2), self.settings.temperature)}
