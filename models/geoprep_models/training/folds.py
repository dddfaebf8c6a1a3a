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
from geoprep_models.evaluation.probes import at_most, label_subset
from geoprep_models.evaluation.scores import confusions, headline
from geoprep_models.evaluation.segmentation import model_guesser, tiles_with_truth
from geoprep_models.inference.features import predicted_classes, usable_samples
from geoprep_models.networks.models import Model, ModelSpec, build_model
from geoprep_models.objectives.base import Context, objective_class
from geoprep_models.recipes.schema import Recipe
from geoprep_models.training.heads import calibrate_from_folds, with_heads
from geoprep_models.training.loop import History, fit

CHECKPOINTS = "checkpoints"
_VALIDATED_SAMPLES = 2000


def contexts(
    store: Store, recipe: Recipe, split: Split, seed: int, others: Sequence[Store] = (), target: Store | None = None
) -> list[Context]:
    """One for each fold and then the final one. Test labels are removed here, before anything can see them."""
    usable = usable_samples(store, objective_class(recipe).modalities(store, recipe)[0])
    classes = np.where(usable, store.header.classes.indices(store["label"]), UNLABELLED)
    # Drawn apart from the labels, so that no label of a test sample can sway which others are kept.
    draws = np.random.default_rng(seed).random(len(classes))
    made = []
    for roles in split.each_fold(store) + [np.full(len(store), TRAIN, np.int8)] * (split.fold is not None):
        labels = np.where((roles == TRAIN) | (roles == VALIDATION), classes, UNLABELLED)
        kept = label_subset(labels, recipe.data.label_share, draws)
        labels = np.where(np.isin(np.arange(len(labels)), kept), labels, UNLABELLED)
        made.append(Context(store, recipe, roles, labels, seed, tuple(others), target))
    return made


@dataclass
class Fitter:
    spec: ModelSpec
    folder: Path
    clusters: np.ndarray
    deadline: float
    initial: dict[str, torch.Tensor] = field(default_factory=dict)
    history: History = field(default_factory=list)

    def fit_all(self, fits: list[Context]) -> dict[str, list[Model]]:
        """A model for each fit, under "model" and under the name of each control that needs training."""
        kind, recipe = objective_class(fits[-1].recipe), fits[-1].recipe
        if kind.sees_everything():
            return {"model": with_heads(self._fit(fits[-1], "final", 1), fits, self.clusters)}
        # The real model comes last, so that its history is the one kept.
        variants: dict[str, dict[str, Any]] = (kind.controls(recipe) if self.spec.classes else {}) | {"model": {}}
        models: dict[str, list[Model]] = {variant: [] for variant in variants}
        jobs = list(itertools.product(variants, enumerate(fits)))
        for done, (variant, (number, context)) in enumerate(jobs):
            name = ("" if variant == "model" else f"{variant}-") + (
                "final" if context is fits[-1] else f"fold-{number}"
            )
            changed = recipe.model_copy(update={"objective": recipe.objective.model_copy(update=variants[variant])})
            model = self._fit(replace(context, recipe=changed), name, len(jobs) - done)
            models[variant] += with_heads(model, [context], self.clusters)
        if len(fits) > 1 and self.spec.classes:
            calibrate_from_folds(models["model"], fits)
        return models

    def _fit(self, context: Context, name: str, fits_left: int) -> Model:
        torch.manual_seed(context.seed)
        model = build_model(self.spec, download=True)
        self._initialise(model)
        objective = objective_class(context.recipe)(model, context)
        validating = objective.trains_head and len(context.labelled(VALIDATION))
        self.history = fit(
            objective,
            self.folder / CHECKPOINTS / f"{name}.safetensors",
            self.folder / "logs" / "tensorboard" / name,
            max((self.deadline - time.monotonic()) / fits_left, 1e-3),
            functools.partial(_validation_scores, model, context) if validating else None,
        )
        return model

    def _initialise(self, model: Model) -> None:
        own = model.state_dict()
        usable = {name: value for name, value in self.initial.items() if name in own and own[name].shape == value.shape}
        if self.initial and len(usable) < 0.25 * len(self.initial):
            raise GeoprepError("The --init run has a different network or different inputs. Use the same for both.")
        if len(usable) < len(self.initial):
            log.warning("%d of the --init run's %d tensors fit this network.", len(usable), len(self.initial))
        model.load_state_dict(usable, strict=False)


def _validation_scores(model: Model, context: Context) -> dict[str, float]:
    samples = context.labelled(VALIDATION)
    samples = samples[at_most(len(samples), _VALIDATED_SAMPLES // (10 if model.spec.segments else 1))]
    if model.spec.segments:
        guess = model_guesser(model)
        tiles = tiles_with_truth(context.store, samples, model.spec.legend)
        confusion = np.sum(
            [confusions(truth, guess(batch), np.array(0), 1, len(model.classes))[0] for batch, truth in tiles], axis=0
        )
        return {f"validation_{name}": headline(confusion)[name] for name in ("accuracy", "miou")}
    return {
        "validation_accuracy": float(
            np.mean(predicted_classes(model, context.store, samples) == context.labels[samples])
        )
    }
