"""What an objective is given, and what it must provide."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.store.reader import Store
from geoprep_models import objectives
from geoprep_models.data.batches import Batch
from geoprep_models.data.context import Context, Feed
from geoprep_models.data.subsets import usable_samples
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.inputs import chosen_input
from geoprep_models.networks.models import Model
from geoprep_models.recipes.catalogue import validated
from geoprep_models.recipes.schema import ObjectiveChoice, Recipe, Section
from geoprep_models.tasks.base import Task
from geoprep_models.tasks.classes import Classes
from geoprep_models.tasks.values import Values


class Objective(nn.Module, ABC):
    """Holds the model and any heads that only training needs. One module of this package defines each subclass."""

    Settings: ClassVar[type[Section]] = Section
    trains_head: ClassVar[bool] = False  # if not, a linear probe is fitted afterwards
    sees_everything: ClassVar[bool] = False  # it takes no labels and may see test samples, so one fit serves all folds
    takes_several_stores: ClassVar[bool] = False
    takes_target: ClassVar[bool] = False
    model: Model
    settings: Section
    labels: Tensor

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__()
        self.model, self.settings = model, settings_of(context.recipe)
        self.context, self.augment = context, context.recipe.augment
        self.register_buffer("labels", torch.from_numpy(context.labels.astype(np.int64)), persistent=False)

    @classmethod
    def task(cls, store: Store, recipe: Recipe) -> type[Task[Any]]:
        """What the model predicts."""
        return Values if store.header.values else Classes

    @classmethod
    def modalities(cls, store: Store, recipe: Recipe) -> list[str]:
        """The kinds of input that get an encoder; the first is the one that predicts."""
        return [chosen_input(store, recipe.data)]

    @classmethod
    def controls(cls, recipe: Recipe) -> dict[str, dict[str, Any]]:
        """Controls that need training of their own, as changes to the settings."""
        return {}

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
        if self.context.store.header.values:
            raise GeoprepError(f"{self.context.recipe.name} learns classes, and this store has values. Use habitat.")
        if len(np.unique(self.context.labels[samples])) < 2:
            raise GeoprepError(
                f"{self.context.recipe.name} needs training labels of two or more classes, and "
                f"{self.context.store.path} lacks them. Make the store with --label, or pretrain with simclr."
            )
        return samples


class SelfSupervised(Objective):
    """Learns from one kind of input, without labels, on every sample that has it."""

    sees_everything = True

    def every_sample(self) -> np.ndarray:
        return np.flatnonzero(usable_samples(self.context.store, self.model.modality))

    def feeds(self) -> list[Feed]:
        return [Feed(self.model.arrays, self.every_sample())]


def projection(width: int, hidden: int, out: int = 128) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, hidden), nn.BatchNorm1d(hidden), nn.ReLU(inplace=True), nn.Linear(hidden, out)
    )


def objective_class(recipe: Recipe) -> type[Objective]:
    modules = [module.name for module in pkgutil.iter_modules(objectives.__path__) if module.name != "base"]
    require_choice("objective.name", recipe.objective.name, modules)
    module = importlib.import_module(f"{__package__}.{recipe.objective.name}")
    defined = (value for value in vars(module).values() if getattr(value, "__module__", None) == module.__name__)
    return next(value for value in defined if isinstance(value, type) and issubclass(value, Objective))


def spelled_out(recipe: Recipe) -> Recipe:
    """With every setting of its objective."""
    objective = ObjectiveChoice(name=recipe.objective.name, **settings_of(recipe).model_dump())
    return recipe.model_copy(update={"objective": objective})


def settings_of(recipe: Recipe) -> Section:
    return validated(objective_class(recipe).Settings, recipe.objective.model_extra, f"{recipe.name}, objective")
