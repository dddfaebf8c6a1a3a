"""A linear probe whose strength of regularisation is chosen on held-out training blocks."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits
from torch import nn

_STRENGTHS = (1000.0, 100.0, 10.0, 1.0)  # scikit-learn's alpha
_MOST_CHOOSING, _MOST_FITTING = 3000, 50_000
NEVER = -1e4  # the logit of a class that training never met
Folds = list[tuple[np.ndarray, np.ndarray]]


def inner_folds(clusters: np.ndarray, count: int = 3) -> Folds:
    """Fitting and held-out places that never share a cluster, unless there is only one."""
    groups = clusters if len(np.unique(clusters)) > 1 else np.arange(len(clusters))
    return list(GroupKFold(min(count, len(np.unique(groups)))).split(groups, groups=groups))


def held_out(folds: Folds) -> np.ndarray:
    """The held-out places, fold after fold."""
    return np.concatenate([np.empty(0, int), *(held for _, held in folds)])


def at_most(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


@dataclass(frozen=True)
class Probe:
    weight: np.ndarray  # (class, feature)
    bias: np.ndarray
    strength: float

    @classmethod
    def fitted(
        cls,
        regression: LogisticRegression,
        scaled: np.ndarray,
        labels: np.ndarray,
        classes: int,
        mean: np.ndarray,
        scale: np.ndarray,
        sample_weights: np.ndarray | None = None,
    ) -> Probe:
        """Fit a regression on `scaled`, which is `(features - mean) * scale`. The probe takes the plain features."""
        weight = np.zeros((classes, len(mean)), np.float32)
        bias = np.full(classes, NEVER, np.float32)
        present = np.unique(labels)
        bias[present] = 0
        if len(present) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                regression.fit(scaled, labels, sample_weights)
            rows = present[-len(regression.coef_) :]  # two classes share one row
            weight[rows] = regression.coef_ * scale
            bias[rows] = regression.intercept_ - weight[rows] @ mean
        return cls(weight, bias, regression.alpha)

    def refitted_logits(self, features: np.ndarray, labels: np.ndarray, folds: Folds) -> np.ndarray:
        """Of each fold's held-out samples, from a probe like this one that never saw them."""
        classes = len(self.bias)
        parts = (_path(features[a], labels[a], classes, (self.strength,))[0].logits(features[b]) for a, b in folds)
        return np.vstack([np.empty((0, classes)), *parts])

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weight.T + self.bias

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.logits(features).argmax(axis=1)

    def install(self, head: nn.Linear) -> None:
        head.load_state_dict({"weight": torch.from_numpy(self.weight), "bias": torch.from_numpy(self.bias)})


def fit_probe(features: np.ndarray, labels: np.ndarray, clusters: np.ndarray, classes: int) -> Probe:
    some = at_most(len(labels), _MOST_CHOOSING)
    right = np.zeros(len(_STRENGTHS))
    with threadpool_limits(1):  # the matrices are small enough that threads only get in each other's way
        for fitting, held in inner_folds(clusters[some]) if len(some) > 2 else []:
            probes = _path(features[some[fitting]], labels[some[fitting]], classes, _STRENGTHS)
            right += [(probe.predict(features[some[held]]) == labels[some[held]]).sum() for probe in probes]
        most = at_most(len(labels), _MOST_FITTING)
        return _path(features[most], labels[most], classes, (_STRENGTHS[right.argmax()],))[0]


def standard_scale(features: np.ndarray) -> np.ndarray:
    """Each feature's deviation, raised where a nearly dead feature would be blown up."""
    spread = features.std(axis=0)
    return np.maximum(spread, 0.05 * spread.mean() + 1e-8)


def _path(features: np.ndarray, labels: np.ndarray, classes: int, strengths: tuple[float, ...]) -> list[Probe]:
    mean, scale = features.mean(axis=0), 1 / standard_scale(features)
    regression = LogisticRegression(max_iter=100, tol=1e-3, warm_start=True)
    scaled = (features - mean) * scale
    return [Probe.fitted(regression.set_params(alpha=c), scaled, labels, classes, mean, scale) for c in strengths]


def label_subset(labels: np.ndarray, share: float, draws: np.ndarray) -> np.ndarray:
    """The places of a share of each class's labels, at least one: those with the lowest draws."""
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    kept = [members[np.argsort(draws[members])[: max(1, round(share * len(members)))]] for members in classes]
    return np.sort(np.concatenate([np.empty(0, int), *kept]))
