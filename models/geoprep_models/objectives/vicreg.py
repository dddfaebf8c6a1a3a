"""VICReg: two views agree, while every dimension keeps its variance and none repeats another. No negatives."""

from torch import Tensor

from geoprep_models.data.batches import Batch
from geoprep_models.networks.losses import vicreg
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, SelfSupervised, projection


class VICReg(SelfSupervised):
    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.project = projection(model.encoder().learned_width, 256)

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        first, second = self.project(self.viewed(self.model.encoder(), batches[0], 2)).chunk(2)
        return {"loss": vicreg(first, second)}
