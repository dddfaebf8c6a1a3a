"""No training: the encoder is used as it comes, under a linear probe."""

from torch import Tensor

from geoprep.runtime.errors import GeoprepError
from geoprep_models.data.batches import Batch
from geoprep_models.objectives.base import SelfSupervised


class Frozen(SelfSupervised):
    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        raise GeoprepError("The frozen objective trains nothing. Leave steps at 0.")
