"""Confusion matrices of a classifier and its controls, pooled over folds."""

from typing import Any

import numpy as np

from geoprep.store.reader import Store
from geoprep_models.devices import choose_device
from geoprep_models.evaluation.controls import METHODS, Examples, control_features, untrained_encoder
from geoprep_models.evaluation.probes import at_most
from geoprep_models.evaluation.scores import confusions
from geoprep_models.evaluation.trial import Trial
from geoprep_models.inference.features import features, predicted_classes
from geoprep_models.networks.models import Classifier

_PLOTTED = 2000


def confusions_by_method(trial: Trial) -> dict[str, np.ndarray]:
    """By block, for "model" and each control."""
    run, store, device = trial.run, trial.store, choose_device()
    guesses = {"model": [predicted_classes(run.model(f.number).to(device), store, f.tested) for f in trial.folds]}
    if trial.home is not None:
        guesses |= _control_guesses(trial)
    truth = trial.classes(store, store["label"][trial.tested])
    blocks, count = trial.blocks(trial.tested)
    return {
        name: confusions(truth, np.concatenate(parts), blocks, count, len(trial.legend))
        for name, parts in guesses.items()
    }


def _control_guesses(trial: Trial) -> dict[str, list[np.ndarray]]:
    run, home, store = trial.run, trial.home, trial.store
    assert home is not None
    known, tested = np.unique(np.concatenate([fold.known for fold in trial.folds])), np.unique(trial.tested)
    untrained = untrained_encoder(run.spec, home, known, run.facts["seed"])
    if home is store:
        known = tested = np.union1d(known, tested)
    inputs = control_features(home, known, untrained, places=home is store)
    test_inputs = inputs if home is store else control_features(store, tested, untrained, places=False)
    labels, clusters = trial.classes(home, home["label"]), run.split["clusters"]
    return {
        name: [
            METHODS[name](
                Examples(values[np.searchsorted(known, fold.known)], labels[fold.known], clusters[fold.known]),
                test_inputs[name][np.searchsorted(tested, fold.tested)],
            )
            for fold in trial.folds
        ]
        for name, values in inputs.items()
        if name in test_inputs and values.shape[1] == test_inputs[name].shape[1]
    }


def projection_2d(model: Classifier, store: Store) -> dict[str, list[Any]]:
    """The first two principal components of some samples' features, with their class indices, for the report."""
    labels = store.header.classes.indices(store["label"])
    shown = np.flatnonzero(labels >= 0) if (labels >= 0).any() else np.arange(len(labels))
    shown = shown[at_most(len(shown), _PLOTTED)]
    values = features(model.encoder(), store, shown)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
    places = values @ np.linalg.eigh(values.T @ values)[1][:, :-3:-1]
    return {"places": places.astype(float).round(3).tolist(), "classes": labels[shown].tolist()}
