"""Fit the ensemble head: a class-balanced forest on terrain statistics, and a logistic regression on all features."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_softmax, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from geoprep_models.evaluation.probes import NEVER, Folds, Probe, at_most, held_out, standard_scale
from geoprep_models.networks.heads import FLOOR, MOST_DEPTH, Ensemble
from geoprep_models.training.trusting import best_temperature

_TREES, _TRIAL_TREES, _MOST_SAMPLES = 120, 40, 20_000
# How freely the regression may use learned features, and the forest's share. The first of each is the default.
_LEARNED_SCALES, _FOREST_SHARES = (0.25, 0.0, 1.0), (0.5, 0.85, 0.15)
_EVIDENCE = 2.0  # standard errors over blocks by which another choice must beat the default


@dataclass(frozen=True)
class _Members:
    features: np.ndarray
    labels: np.ndarray
    classes: int
    learned: int  # the number of leading features that come from the network

    def weights(self, samples: np.ndarray) -> np.ndarray:
        """Classes count alike, but for those of only a few samples."""
        weights = 1 / (np.bincount(self.labels[samples])[self.labels[samples]] + 3)
        return weights / weights.mean()

    def forest(self, samples: np.ndarray, trees: int) -> RandomForestClassifier:
        leaves = {"min_weight_fraction_leaf": min(0.04, 0.55 / len(samples) ** 0.5), "min_samples_leaf": 2}
        forest = RandomForestClassifier(trees, max_features=0.3, max_depth=MOST_DEPTH, random_state=0, **leaves)
        return forest.fit(self.features[samples, self.learned :], self.labels[samples], self.weights(samples))

    def votes(self, forest: RandomForestClassifier, samples: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(samples), self.classes))
        votes[:, forest.classes_] = forest.predict_proba(self.features[samples, self.learned :])
        return votes

    def regression(self, samples: np.ndarray, learned_scale: float) -> Probe:
        values, labels = self.features[samples], self.labels[samples]
        learned, given = (1 / standard_scale(part) for part in np.hsplit(values, [self.learned]))
        given[-4:] *= 2  # the level and its steps
        mean, scale = values.mean(axis=0), np.append(learned * learned_scale, given)
        regression = LogisticRegression(alpha=min(len(samples), 500) / 10, max_iter=200, tol=1e-3)
        scaled = (values - mean) * scale
        return Probe.fitted(regression, scaled, labels, self.classes, mean, scale, self.weights(samples))

    def offset(self, samples: np.ndarray) -> np.ndarray:
        return np.where(np.bincount(self.labels[samples], minlength=self.classes), 0, NEVER)


def fit_ensemble(
    head: Ensemble,
    features: np.ndarray,
    labels: np.ndarray,
    shape: tuple[int, int],
    clusters: np.ndarray,
    choosing: Folds,
    calibrating: Folds,
) -> np.ndarray:
    """Fill in the head, and return its logits for the samples that `calibrating` holds out, fold after fold.

    `shape` is the number of classes and of learned features.
    """
    members = _Members(features, labels, *shape)
    logits, held = _trials(members, choosing), held_out(choosing)
    scale, share = (
        _chosen(logits, labels[held], members.weights(held), clusters[held]) if choosing else next(iter(logits))
    )
    everything = at_most(len(labels), _MOST_SAMPLES)
    _install(head, members, members.regression(everything, scale), members.forest(everything, _TREES), share)
    return (logits if calibrating is choosing else _trials(members, calibrating))[scale, share]


def _trials(members: _Members, folds: Folds) -> dict[tuple[float, float], np.ndarray]:
    """The held-out logits under each choice of learned scale and forest share."""
    choices = itertools.product(_LEARNED_SCALES, _FOREST_SHARES)
    trials = {choice: [np.empty((0, members.classes))] for choice in choices}
    for fitting, held in folds:
        votes = np.log(members.votes(members.forest(fitting, _TRIAL_TREES), held) + FLOOR)
        for scale in _LEARNED_SCALES:
            shares = np.log(softmax(members.regression(fitting, scale).logits(members.features[held]), axis=1) + FLOOR)
            for share in _FOREST_SHARES:
                trials[scale, share].append(shares + share * (votes - shares) + members.offset(fitting))
    return {choice: np.concatenate(parts) for choice, parts in trials.items()}


def _chosen(
    logits: dict[tuple[float, float], np.ndarray], labels: np.ndarray, weights: np.ndarray, clusters: np.ndarray
) -> tuple[float, float]:
    """With few labels, the best of many choices is mostly luck, so the default stands until it clearly loses."""
    blocks, losses = np.unique(clusters, return_inverse=True)[1], {}
    for choice, values in logits.items():
        right = log_softmax(values / best_temperature(values, labels), axis=1)[np.arange(len(labels)), labels]
        losses[choice] = np.bincount(blocks, -weights * np.maximum(right, np.log(FLOOR)))
    default = next(iter(losses))
    gains = {choice: losses[default] - loss for choice, loss in losses.items()}
    clear = [
        c for c, gain in gains.items() if len(gain) >= 8 and gain.sum() > _EVIDENCE * gain.std() * len(gain) ** 0.5
    ]
    return max(clear, key=lambda choice: gains[choice].sum(), default=default)


def _install(head: Ensemble, members: _Members, probe: Probe, forest: RandomForestClassifier, share: float) -> None:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees])
    children = np.concatenate(
        [np.column_stack([t.children_left, t.children_right]) + root for t, root in zip(trees, roots, strict=False)]
    )
    feature, threshold = (np.concatenate([getattr(tree, name) for tree in trees]) for name in ("feature", "threshold"))
    children[feature < 0] = np.flatnonzero(feature < 0)[:, None]
    votes = np.zeros((roots[-1], members.classes))
    votes[:, forest.classes_] = np.concatenate([tree.value[:, 0] for tree in trees]) / len(trees)
    rounded = threshold.astype(np.float32)
    passed = np.eye(members.features.shape[1])[members.learned :]
    numbers = {
        "weight": np.vstack([probe.weight, passed]),
        "bias": np.append(probe.bias, np.zeros(len(passed))),
        "forest_share": np.array(share),
        "offset": members.offset(np.arange(len(members.labels))),
        "threshold": np.where(rounded > threshold, np.nextafter(rounded, -np.inf), rounded),
        "votes": votes,
    }
    places = {"roots": roots[:-1], "depths": [tree.max_depth for tree in trees], "feature": np.maximum(feature, 0)}
    state = {name: torch.tensor(values, dtype=torch.float32) for name, values in numbers.items()}
    state |= {
        name: torch.tensor(values, dtype=torch.int64) for name, values in (places | {"children_of": children}).items()
    }
    head.load_state_dict(state)
