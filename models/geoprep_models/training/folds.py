"""The fits behind one run: one for each fold, and a final one that has every label outside the test set."""

import functools
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoprep.labels.legend import UNLABELLED
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.progress import log
from geoprep.splits.saved import Split
from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN, VALIDATION
from geoprep_models.data.context import Context
from geoprep_models.data.subsets import label_subset, usable_samples
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import objective_class
from geoprep_models.recipes.schema import Recipe
from geoprep_models.tasks.base import Learnt, Task
from geoprep_models.training.loop import History, fit

CHECKPOINTS = "checkpoints"


def contexts(
    store: Store, recipe: Recipe, split: Split, seed: int, others: Sequence[Store] = (), target: Store | None = None
) -> list[Context]:
    """One for each fold and then the final one. Test labels are removed here, before anything can see them."""
    kind = objective_class(recipe)
    usable = usable_samples(store, kind.modalities(store, recipe)[0])
    classes, clusters = np.where(usable, kind.task(store, recipe).labels_in(store), UNLABELLED), split.clusters(store)
    # Drawn apart from the labels, so that no label of a test sample can sway which others are kept.
    draws = np.random.default_rng(seed).random(len(classes))
    all_roles, made = split.each_fold(store), []
    if split.fold is not None:
        all_roles.append(np.full(len(store), TRAIN, np.int8))
    for roles in all_roles:
        labels = np.where((roles == TRAIN) | (roles == VALIDATION), classes, UNLABELLED)
        kept = label_subset(labels, recipe.data.label_share, draws)
        labels = np.where(np.isin(np.arange(len(labels)), kept), labels, UNLABELLED)
        made.append(Context(store, recipe, roles, labels, clusters, seed, tuple(others), target))
    return made


@dataclass
class Fitter:
    task: Task[Any]
    device: torch.device
    folder: Path
    deadline: float
    initial: dict[str, torch.Tensor] = field(default_factory=dict)
    history: History = field(default_factory=list)

    def fit_all(self, fits: list[Context]) -> dict[str, list[Model]]:
        """A model for each fit, under "model" and under the name of each control that needs training."""
        kind, recipe = objective_class(fits[-1].recipe), fits[-1].recipe
        if kind.sees_everything:
            return {"model": self._fit(fits, "final", 1)}
        # The real model comes last, so that its history is the one kept.
        variants: dict[str, dict[str, Any]] = (kind.controls(recipe) if self.task.outputs else {}) | {"model": {}}
        models: dict[str, list[Model]] = {variant: [] for variant in variants}
        jobs = list(itertools.product(variants, enumerate(fits)))
        for done, (variant, (number, context)) in enumerate(jobs):
            fold = "final" if context is fits[-1] else f"fold-{number}"
            changed = recipe.model_copy(update={"objective": recipe.objective.model_copy(update=variants[variant])})
            name = fold if variant == "model" else f"{variant}-{fold}"
            models[variant] += self._fit([replace(context, recipe=changed)], name, len(jobs) - done)
        if len(fits) > 1 and self.task.outputs:
            self.task.calibrate_from_folds(models["model"], fits)
        return models

    def _fit(self, fits: list[Context], name: str, fits_left: int) -> list[Model]:
        """Train once, on the last of these fits, and finish a model for each."""
        context = fits[-1]
        torch.manual_seed(context.seed)
        model = self.task.build(download=True).to(memory_format=torch.channels_last)
        self._initialise(model)
        objective = objective_class(context.recipe)(model, context)
        validating = objective.trains_head and len(context.labelled(VALIDATION))
        self.history = fit(
            objective,
            self.device,
            self.folder / CHECKPOINTS / f"{name}.safetensors",
            self.folder / "logs" / "tensorboard" / name,
            max((self.deadline - time.monotonic()) / fits_left, 1e-3),
            functools.partial(self.task.validation_scores, model, context) if validating else None,
        )
        if not self.task.outputs:
            return [model] * len(fits)
        return self.task.finished(model, fits, Learnt(objective.trains_head, not objective.sees_everything))

    def _initialise(self, model: Model) -> None:
        own = model.state_dict()
        usable = {name: value for name, value in self.initial.items() if name in own and own[name].shape == value.shape}
        if self.initial and len(usable) < 0.25 * len(self.initial):
            raise GeoprepError("The --init run has a different network or different inputs. Use the same for both.")
        if len(usable) < len(self.initial):
            log.warning("%d of the --init run's %d tensors fit this network.", len(usable), len(self.initial))
        model.load_state_dict(usable, strict=False)
