"""Other ways to read a run's encoders: by input, by nearest neighbours, by fine-tuning and by retrieval."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from geoprep.results.metrics import Retrieval, Scores
from geoprep.store.reader import Store
from geoprep_models.data.subsets import at_most, usable_samples
from geoprep_models.evaluation.controls import linear_probe, nearest_features
from geoprep_models.evaluation.scores import scores
from geoprep_models.evaluation.trial import Fold, Trial
from geoprep_models.heads.base import Examples
from geoprep_models.networks.models import SampleModel
from geoprep_models.networks.running import features

_CANDIDATES, _PLOTTED = 100, 1000


def readings(trial: Trial, figures: Sequence[str]) -> tuple[dict[str, dict[str, Scores]], Retrieval | None]:
    """Scores by input and way, on the tested samples that have every input; and retrieval, if there are two inputs."""
    kinds = list(trial.spec.normalisation)
    complete = np.all([usable_samples(trial.store, kind) for kind in kinds], axis=0)
    folds = [Fold(f.number, f.known[complete[f.known]], f.tested[complete[f.tested]]) for f in trial.folds]
    folds = [fold for fold in folds if len(fold.known) and len(fold.tested)]
    inputs = {kind: (kind,) for kind in kinds} | ({"both": tuple(kinds)} if len(kinds) > 1 else {})
    guesses, ranks = defaultdict(list), []
    for fold in folds:
        known = {kind: trial.features(fold, kind, fold.known) for kind in kinds}
        tested = {kind: trial.features(fold, kind, fold.tested) for kind in kinds}
        for name, parts in inputs.items():
            given, asked = (np.hstack([values[kind] for kind in parts]) for values in (known, tested))
            labels = trial.truth(fold.known)
            examples = Examples(given, labels, trial.clusters[fold.known], targets=np.eye(len(trial.legend))[labels])
            guesses[name, "linear"].append(linear_probe(examples, asked).argmax(axis=1))
            guesses[name, "neighbours"].append(nearest_features(examples, asked).argmax(axis=1))
            if trial.fine_tuned:
                guesses[name, "fine_tuned"].append(trial.fine_tuned(trial, fold, parts))
        if len(kinds) > 1:
            ranks.append(_photo_ranks(known, tested))
    probes: dict[str, dict[str, Scores]] = defaultdict(dict)
    for (name, way), found in guesses.items():
        counts = trial.confusions(np.concatenate(found), np.concatenate([fold.tested for fold in folds]))
        probes[name][way] = scores(counts, trial.legend.names, figures)
    return dict(probes), _retrieval(ranks) if ranks else None


def _retrieval(by_fold: list[tuple[np.ndarray, int]]) -> Retrieval:
    ranks, candidates = np.concatenate([ranks for ranks, _ in by_fold]), np.mean([count for _, count in by_fold])
    return {"top1": float(np.mean(ranks <= 1)), "top5": float(np.mean(ranks <= 5)), "candidates": round(candidates)}


def _photo_ranks(known: dict[str, np.ndarray], tested: dict[str, np.ndarray]) -> tuple[np.ndarray, int]:
    """Each test patch's rank of its own photo among test photos, through a linear map fitted on training pairs."""
    from sklearn.linear_model import Ridge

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


def projection_2d(model: SampleModel, store: Store) -> dict[str, list[Any]]:
    """The first two principal components of some samples' features, with their class indices, for the report."""
    labels = store.header.classes.indices(store["label"])
    usable = usable_samples(store, model.modality)
    shown = np.flatnonzero(usable & (labels >= 0) if (labels >= 0).any() else usable)
    shown = shown[at_most(len(shown), _PLOTTED)]
    values = features(model.encoder(), store, shown)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
    places = values @ np.linalg.eigh(values.T @ values)[1][:, :-3:-1]
    return {"places": places.astype(float).round(3).tolist(), "classes": labels[shown].tolist()}
