"""SimCLR: two views of one sample should be nearer each other than to any other sample."""

from pydantic import Field
from torch import Tensor

from geoprep_models.data.batches import Batch
from geoprep_models.networks.losses import info_nce
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, SelfSupervised, projection
from geoprep_models.recipes.schema import Section


class SimCLR(SelfSupervised):
    class Settings(Section):
        temperature: float = Field(0.2, gt=0)
        hidden: int = Field(256, ge=1)

    settings: Settings

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.project = projection(model.encoder().learned_width, self.settings.hidden)

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        first, second = self.project(self.viewed(self.model.encoder(), batches[0], 2)).chunk(2)
        return info_nce(first, second, self.settings.temperature)
