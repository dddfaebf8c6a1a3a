"""A linear probe whose strength of regularisation is chosen on held-out training blocks."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from geoprep_models.data.subsets import at_most
from geoprep_models.heads.base import NEVER, Examples, Head
from geoprep_models.heads.folds import Folds, inner_folds

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

_PENALTIES = (1000.0, 100.0, 10.0, 1.0)
_MOST_CHOOSING, _MOST_FITTING = 3000, 50_000


class LinearHead(Head, nn.Linear):
    bias: nn.Parameter

    def fit(self, known: Examples, choosing: Folds, calibrating: Folds) -> np.ndarray:
        probe, classes = fit_probe(known, self.out_features), self.out_features
        self.load_state_dict({"weight": torch.from_numpy(probe.weight), "bias": torch.from_numpy(probe.bias)})
        parts = (_path(known[a], classes, (probe.penalty,))[0].logits(known.features[b]) for a, b in calibrating)
        return np.vstack([np.empty((0, classes)), *parts])


@dataclass(frozen=True)
class Probe:
    weight: np.ndarray  # (class, feature)
    bias: np.ndarray
    penalty: float

    @classmethod
    def fitted(cls, regression: LogisticRegression, known: Examples, classes: int, scale: np.ndarray) -> Probe:
        """The regression sees centred features times `scale`. The probe takes the plain ones."""
        from sklearn.exceptions import ConvergenceWarning

        mean, present = known.features.mean(axis=0), np.unique(known.labels)
        weight, bias = np.zeros((classes, len(mean)), np.float32), np.full(classes, NEVER, np.float32)
        bias[present] = 0
        if len(present) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                regression.fit((known.features - mean) * scale, known.labels, known.weights if known.balance else None)
            rows = present[-len(regression.coef_) :]  # two classes share one row
            weight[rows] = regression.coef_ * scale
            bias[rows] = regression.intercept_ - weight[rows] @ mean
        return cls(weight, bias, regression.alpha)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weight.T + self.bias

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.logits(features).argmax(axis=1)


def fit_probe(known: Examples, classes: int) -> Probe:
    some, right = known[at_most(len(known.labels), _MOST_CHOOSING)], np.zeros(len(_PENALTIES))
    folds = inner_folds(some.clusters)
    with threadpool_limits(1):  # the matrices are small enough that threads only get in each other's way
        for fitting, held in folds:
            guesses = [probe.predict(some.features[held]) for probe in _path(some[fitting], classes, _PENALTIES)]
            right += (guesses == some.labels[held]) @ some.weights[held]
        return _path(known[at_most(len(known.labels), _MOST_FITTING)], classes, (_PENALTIES[right.argmax()],))[0]


def standard_scale(features: np.ndarray) -> np.ndarray:
    """Each feature's deviation, raised where a nearly dead feature would be blown up."""
    spread = features.std(axis=0)
    return np.maximum(spread, 0.05 * spread.mean() + 1e-8)


def _path(known: Examples, classes: int, penalties: tuple[float, ...]) -> list[Probe]:
    from sklearn.linear_model import LogisticRegression

    regression, scale = LogisticRegression(max_iter=100, tol=1e-3, warm_start=True), 1 / standard_scale(known.features)
    return [Probe.fitted(regression.set_params(alpha=penalty), known, classes, scale) for penalty in penalties]
