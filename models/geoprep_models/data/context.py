"""What one fit may see."""

from dataclasses import dataclass

import numpy as np

from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models.recipes.schema import Recipe


@dataclass(frozen=True)
class Context:
    """One fit. `labels` are class indices, and are -1 for every sample whose target it must not see."""

    store: Store
    recipe: Recipe
    roles: np.ndarray
    labels: np.ndarray
    clusters: np.ndarray  # samples of one cluster are held out together
    seed: int
    others: tuple[Store, ...] = ()  # further stores to learn from
    target: Store | None = None  # the unlabelled domain

    def labelled(self, role: int = TRAIN) -> np.ndarray:
        return np.flatnonzero((self.roles == role) & (self.labels >= 0))


@dataclass(frozen=True)
class Feed:
    """A stream of batches. Each also has "index"."""

    arrays: list[str]
    samples: np.ndarray
    partners: np.ndarray | None = None
    store: Store | None = None  # by default the fit's own
    share: float = 1  # of the batch size
