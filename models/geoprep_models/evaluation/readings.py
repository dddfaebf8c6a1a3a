"""Other ways to read a run's encoders: by input, by nearest neighbours, by fine-tuning and by retrieval."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import Ridge

from geoprep.labels.legend import UNLABELLED
from geoprep.store.schema import TRAIN
from geoprep_models.evaluation.controls import Examples, linear_probe, nearest_features
from geoprep_models.evaluation.trial import Fold, Trial
from geoprep_models.inference.features import outputs

_CANDIDATES = 100


def guesses_by_reading(
    trial: Trial, fine_tune: bool
) -> tuple[dict[tuple[str, str], np.ndarray], np.ndarray, dict[str, Any]]:
    """Guesses by (input, way) for the tested samples that have every input; those samples; and retrieval."""
    store, spec = trial.store, trial.run.spec
    kinds = list(spec.normalisation)
    complete = store["has_photo"] if "photo" in kinds else np.ones(len(store), bool)
    folds = [Fold(f.number, f.known[complete[f.known]], f.tested[complete[f.tested]]) for f in trial.folds]
    folds = [fold for fold in folds if len(fold.known) and len(fold.tested)]
    inputs = {kind: (kind,) for kind in kinds} | ({"both": tuple(kinds)} if len(kinds) > 1 else {})
    labels, guesses, ranks = trial.classes(store, store["label"]), defaultdict(list), []
    for fold in folds:
        known = {kind: trial.features(fold, kind, fold.known) for kind in kinds}
        tested = {kind: trial.features(fold, kind, fold.tested) for kind in kinds}
        for name, parts in inputs.items():
            examples = Examples(
                np.hstack([known[kind] for kind in parts]), labels[fold.known], trial.clusters[fold.known]
            )
            for way, method in (("linear", linear_probe), ("neighbours", nearest_features)):
                guesses[name, way].append(method(examples, np.hstack([tested[kind] for kind in parts])))
            if fine_tune:
                guesses[name, "fine_tuned"].append(_fine_tuned(trial, fold, parts, labels))
        ranks += [_photo_ranks(known, tested)] if len(kinds) > 1 else []
    retrieval = {}
    if ranks:
        found = np.concatenate([rank for rank, _ in ranks])
        retrieval = {
            "top1": float(np.mean(found <= 1)),
            "top5": float(np.mean(found <= 5)),
            "candidates": round(np.mean([n for _, n in ranks])),
        }
    samples = np.concatenate([np.empty(0, int), *(fold.tested for fold in folds)])
    return {key: np.concatenate(parts) for key, parts in guesses.items()}, samples, retrieval


def _photo_ranks(known: dict[str, np.ndarray], tested: dict[str, np.ndarray]) -> tuple[np.ndarray, int]:
    """Each test patch's rank of its own photo among test photos, through a linear map fitted on training pairs."""
    scaled = {
        kind: [
            (values - known[kind].mean(axis=0)) / (known[kind].std(axis=0) + 1e-3)
            for values in (known[kind], tested[kind])
        ]
        for kind in known
    }
    expected = Ridge(len(known["patch"])).fit(scaled["patch"][0], scaled["photo"][0]).predict(scaled["patch"][1])
    photos = scaled["photo"][1] / (np.linalg.norm(scaled["photo"][1], axis=1, keepdims=True) + 1e-9)
    size = min(_CANDIDATES, len(photos))
    sets = np.random.default_rng(0).permutation(len(photos))[: len(photos) // size * size].reshape(-1, size)
    fits = expected[sets] @ photos[sets].swapaxes(1, 2)
    return (fits >= np.diagonal(fits, axis1=1, axis2=2)[..., None]).sum(axis=2).ravel(), size


def _fine_tuned(trial: Trial, fold: Fold, kinds: tuple[str, ...], labels: np.ndarray) -> np.ndarray:
    from geoprep_models.objectives.base import Context
    from geoprep_models.objectives.fine_tune import FineTune
    from geoprep_models.recipes.catalogue import load_recipe
    from geoprep_models.training.loop import fit

    given = np.full(len(labels), UNLABELLED)
    given[fold.known] = labels[fold.known]
    changes = {
        "objective": {"name": "fine_tune", "inputs": kinds},
        "epochs": 30,
        "steps": 300,
        "batch_size": 64,
        "learning_rate": 0.002,
    }
    context = Context(
        trial.store, load_recipe("supervised", changes), np.full(len(labels), TRAIN), given, trial.run.facts["seed"]
    )
    with tempfile.TemporaryDirectory() as scratch, torch.random.fork_rng([]):
        torch.manual_seed(context.seed)
        tuned = FineTune(trial.run.model(fold.number), context)
        fit(tuned, Path(scratch, "checkpoint.safetensors"))
    return np.concatenate(list(outputs(tuned, trial.store, tuned.arrays, fold.tested, tuned.logits))).argmax(axis=1)
