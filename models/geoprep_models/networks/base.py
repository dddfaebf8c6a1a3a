"""What every encoder provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from geoprep_models.data.augment import Warp
from geoprep_models.data.batches import Batch
from geoprep_models.heads.base import Columns
from geoprep_models.recipes.schema import Augment


class Encoder(nn.Module, ABC):
    """Takes a batch in the store's own units and returns one row of features a sample.

    The first `learned_width` features come from the network; the rest are given, such as depth.
    """

    arrays: list[str]
    width: int
    learned_width: int
    level: int | None = None  # the feature that is the depth or height
    levels: Sequence[int] = ()  # the features that are each band's own value
    flags: Sequence[int] = ()  # those that say which category a sample lies on
    frozen = False

    @property
    def columns(self) -> Columns:
        return Columns(self.width, self.learned_width, list(self.levels), list(self.flags))

    @abstractmethod
    def view(self, batch: Batch, settings: Augment, warp: Warp | None = None) -> Batch:
        """A random view of this encoder's arrays."""

    def learned(self, batch: Batch) -> Tensor:
        """The features for self-supervision. Depth would give away which views belong together."""
        return self(batch)[:, : self.learned_width]

    @abstractmethod
    def normalised(self, batch: Batch) -> Tensor:
        """The first array on a scale of about 1, for an autoencoder to reproduce. NaN is no data."""
