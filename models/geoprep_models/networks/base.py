"""What every encoder provides."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from geoprep_models.data.augment import Warp
from geoprep_models.data.batches import Batch
from geoprep_models.recipes.schema import Augment


class Encoder(nn.Module, ABC):
    """Takes a batch in the store's own units and returns one row of features a sample.

    The first `learned_width` features come from the network; the rest are given, such as depth.
    """

    arrays: list[str]
    width: int
    learned_width: int
    level: int | None = None  # the feature that is the depth or height
    frozen = False

    @abstractmethod
    def view(self, batch: Batch, settings: Augment, warp: Warp | None = None) -> Batch:
        """A random view of this encoder's arrays."""

    def learned(self, batch: Batch) -> Tensor:
        """The features for self-supervision. Depth would give away which views belong together."""
        return self(batch)[:, : self.learned_width]

    @abstractmethod
    def normalised(self, batch: Batch) -> Tensor:
        """The first array on a scale of about 1, for an autoencoder to reproduce. NaN is no data."""
