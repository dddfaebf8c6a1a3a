"""What a classifier and its controls guess for the tested samples, pooled over folds."""

from typing import Any

import numpy as np
import torch

from geoprep.store.reader import Store
from geoprep_models.devices import choose_device
from geoprep_models.evaluation.controls import METHODS, Examples, control_features, linear_probe, untrained_encoder
from geoprep_models.evaluation.probes import at_most, label_subset
from geoprep_models.evaluation.trial import Trial
from geoprep_models.inference.features import features, predicted_classes, usable_samples
from geoprep_models.networks.models import Classifier

_PLOTTED = 1000
_LABEL_SHARES = (0.01, 0.1)


@torch.no_grad()
def model_logits(trial: Trial) -> list[torch.Tensor]:
    """For each fold."""
    logits = []
    for fold in trial.folds:
        model = trial.model(fold)
        assert isinstance(model, Classifier)
        logits.append(
            model.classify(torch.from_numpy(trial.features(fold, model.modality, fold.tested)).to(model.device)).cpu()
        )
    return logits


def trust_scores(trial: Trial, logits: list[torch.Tensor], truth: np.ndarray) -> dict[str, Any]:
    """How well the probabilities and the conformal sets held up on the tested samples, if the models have them."""
    trusts = [trial.model(fold).trust for fold in trial.folds]
    if not all(trust.calibrated for trust in trusts):
        return {}
    shares = [part.softmax(dim=1) for part in logits]
    sets = torch.cat([trust.in_set(part) for trust, part in zip(trusts, shares, strict=True)]).numpy()
    confidence, guesses = (part.numpy() for part in torch.cat(shares).max(dim=1))
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - (guesses == truth))
    held = (sets & (np.arange(sets.shape[1]) == truth[:, None])).any(axis=1)
    figures = {
        "coverage": held.mean(),
        "set_size": sets.sum(axis=1).mean(),
        "calibration_error": abs(gaps).sum() / len(truth),
    }
    return {"trust": {name: float(value) for name, value in figures.items()}}


class Controls:
    """The controls' inputs, computed once for all folds."""

    def __init__(self, trial: Trial, home: Store) -> None:
        self._trial, store = trial, trial.store
        self._known = np.unique(np.concatenate([fold.known for fold in trial.folds]))
        self._tested = np.unique(trial.tested)
        untrained = untrained_encoder(trial.run.spec, home, self._known, trial.run.facts["seed"])
        if home is store:
            self._known = self._tested = np.union1d(self._known, self._tested)
        inputs = control_features(home, self._known, untrained, places=home is store)
        self._test_inputs = inputs if home is store else control_features(store, self._tested, untrained, places=False)
        self._inputs = {
            name: values
            for name, values in inputs.items()
            if name in self._test_inputs and values.shape[1] == self._test_inputs[name].shape[1]
        }
        self._labels = trial.classes(home, home["label"])

    def _guess(self, name: str, share: float = 1) -> np.ndarray:
        parts = []
        for fold in self._trial.folds:
            known = fold.known[
                label_subset(self._labels[fold.known], share, np.random.default_rng(0).random(len(fold.known)))
            ]
            if name == "probe":
                kind = next(iter(self._trial.run.spec.normalisation))
                given, asked = (self._trial.features(fold, kind, samples) for samples in (known, fold.tested))
            else:
                given = self._inputs[name][np.searchsorted(self._known, known)]
                asked = self._test_inputs[name][np.searchsorted(self._tested, fold.tested)]
            parts.append(
                METHODS.get(name, linear_probe)(
                    Examples(given, self._labels[known], self._trial.run.split["clusters"][known]), asked
                )
            )
        return np.concatenate(parts)

    def guesses(self) -> dict[str, np.ndarray]:
        trial = self._trial
        found = {name: self._guess(name) for name in self._inputs}
        for name in trial.run.facts["trained_controls"]:
            models = (trial.run.model(fold.number, control=name).to(choose_device()) for fold in trial.folds)
            found[name] = np.concatenate(
                [
                    predicted_classes(model, trial.store, fold.tested)
                    for model, fold in zip(models, trial.folds, strict=True)
                ]
            )
        return found

    def label_curve(self, truth: np.ndarray, with_all: dict[str, np.ndarray]) -> list[dict[str, float]]:
        """Accuracy with a share of the labels, where that leaves two or more for each class."""
        count = float(np.mean([len(fold.known) for fold in self._trial.folds]))
        classes = len(np.unique(self._labels[self._known]))
        with_all = {"probe": self._guess("probe"), **with_all}
        names = [name for name in ("probe", "untrained", "forest") if name in with_all]
        points: list[tuple[float, dict[str, np.ndarray]]] = [
            (share, {name: self._guess(name, share) for name in names})
            for share in _LABEL_SHARES
            if share * count >= 2 * classes
        ]
        return [
            {
                "share": share,
                "labels": round(share * count),
                **{name: float(np.mean(guesses[name] == truth)) for name in names},
            }
            for share, guesses in [*points, (1.0, with_all)]
        ]


def projection_2d(model: Classifier, store: Store) -> dict[str, list[Any]]:
    """The first two principal components of some samples' features, with their class indices, for the report."""
    labels = store.header.classes.indices(store["label"])
    usable = usable_samples(store, model.modality)
    shown = np.flatnonzero(usable & (labels >= 0) if (labels >= 0).any() else usable)
    shown = shown[at_most(len(shown), _PLOTTED)]
    values = features(model.encoder(), store, shown)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-6)
    places = values @ np.linalg.eigh(values.T @ values)[1][:, :-3:-1]
    return {"places": places.astype(float).round(3).tolist(), "classes": labels[shown].tolist()}
