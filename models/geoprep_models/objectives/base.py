"""What an objective is given, and what it must provide."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.splits.saved import samples_in
from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models import objectives
from geoprep_models.data.batches import Batch, in_order
from geoprep_models.inference.features import usable_samples
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.inputs import chosen_input
from geoprep_models.networks.models import Model
from geoprep_models.recipes.catalogue import validated
from geoprep_models.recipes.schema import Recipe, Section


@dataclass(frozen=True)
class Context:
    """One fit. `labels` are class indices, and are -1 for every sample whose label it must not see."""

    store: Store
    recipe: Recipe
    roles: np.ndarray
    labels: np.ndarray
    seed: int
    others: tuple[Store, ...] = ()  # further stores to learn from
    target: Store | None = None  # the unlabelled domain

    def labelled(self, role: int = TRAIN) -> np.ndarray:
        return np.flatnonzero((self.roles == role) & (self.labels >= 0))

    def pixel_counts(self, samples: np.ndarray) -> np.ndarray:
        """The pixels of each class in some samples' masks."""
        masks = (batch["mask"].flatten() for batch in in_order(self.store, ["mask"], samples))
        return sum((mask.bincount(minlength=256).numpy() for mask in masks), np.zeros(256))[
            list(self.store.header.classes.values)
        ]


@dataclass(frozen=True)
class Feed:
    """A stream of batches. Each also has "index"."""

    arrays: list[str]
    samples: np.ndarray
    partners: np.ndarray | None = None
    store: Store | None = None  # by default the fit's own
    share: float = 1  # of the batch size


def training_samples(store: Store) -> np.ndarray:
    """Of a further store: all of them, unless it has a split."""
    return samples_in(store, "train" if "split" in store else None)


class Objective(nn.Module, ABC):
    """Holds the model and any heads that only training needs. One module of this package defines each subclass."""

    Settings: ClassVar[type[Section]] = Section
    trains_head: ClassVar[bool] = False  # if not, a linear probe is fitted afterwards
    segments: ClassVar[bool] = False  # the model predicts every pixel
    takes_several_stores: ClassVar[bool] = False
    takes_target: ClassVar[bool] = False
    labels: Tensor

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__()
        self.model: Any = model
        self.context, self.augment = context, context.recipe.augment
        self.settings: Any = settings_of(context.recipe)
        self.register_buffer("labels", torch.from_numpy(context.labels.astype(np.int64)), persistent=False)

    @classmethod
    def modalities(cls, store: Store, recipe: Recipe) -> list[str]:
        """The kinds of input that get an encoder; the first is the one that predicts."""
        if cls.segments and "mask" not in store:
            raise GeoprepError(
                f"{recipe.name} needs masks, and {store.path} has none. Make it with geoprep tiles --mask."
            )
        return [chosen_input(store, recipe.data)]

    @classmethod
    def sees_everything(cls) -> bool:
        """Whether training takes no labels and may see test samples, so that one fit serves every fold."""
        return False

    @classmethod
    def controls(cls, recipe: Recipe) -> dict[str, dict[str, Any]]:
        """Controls that need training of their own, as changes to the settings."""
        return {}

    @classmethod
    def tag_store(cls, context: Context) -> Store | None:
        """The store whose tags the model learns, if it learns any."""
        return None

    def viewed(self, encoder: Encoder, batch: Batch, views: int) -> Tensor:
        """The learned features of several views of a batch, one view after another."""
        repeated = {name: torch.cat([batch[name]] * views) for name in encoder.arrays}
        return encoder.learned(encoder.view(repeated, self.augment))

    @abstractmethod
    def feeds(self) -> list[Feed]:
        """`forward` gets one batch from each. An epoch is one pass over the first."""

    @abstractmethod
    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        """The "loss", and any other figures to log."""

    def after_step(self, progress: float) -> None:
        """Called after each update, with the share of the schedule that is done."""

    def training_labels(self) -> np.ndarray:
        samples = self.context.labelled()
        if len(np.unique(self.context.labels[samples])) < (1 if self.segments else 2):
            raise GeoprepError(
                f"{self.context.recipe.name} needs training labels of two or more classes, and "
                f"{self.context.store.path} lacks them. Make the store with --label or --mask, or pretrain with simclr."
            )
        return samples


class SelfSupervised(Objective):
    """Learns from one kind of input, without labels, on every sample that has it."""

    @classmethod
    def sees_everything(cls) -> bool:
        return True

    def every_sample(self) -> np.ndarray:
        return np.flatnonzero(usable_samples(self.context.store, self.model.modality))

    def feeds(self) -> list[Feed]:
        return [Feed(self.model.arrays, self.every_sample())]


def projection(width: int, hidden: int, out: int = 128) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ReLU(inplace=True), nn.Linear(hidden, out)
    )


def objective_class(recipe: Recipe) -> type[Objective]:
    modules = [
        module.name for module in pkgutil.iter_modules(objectives.__path__) if module.name not in ("base", "pairing")
    ]
    require_choice("objective.name", recipe.objective.name, modules)
    module = importlib.import_module(f"{__package__}.{recipe.objective.name}")
    defined = (value for value in vars(module).values() if getattr(value, "__module__", None) == module.__name__)
    return next(value for value in defined if isinstance(value, type) and issubclass(value, Objective))


def settings_of(recipe: Recipe) -> Section:
    return validated(objective_class(recipe).Settings, recipe.objective.model_extra, f"{recipe.name}, objective")
