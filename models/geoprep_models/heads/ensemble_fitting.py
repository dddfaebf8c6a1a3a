"""Fit the ensemble head: a class-balanced forest on terrain statistics, and a logistic regression on all features."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from geoprep_models.data.subsets import at_most
from geoprep_models.heads.base import NEVER, Examples
from geoprep_models.heads.calibration import best_temperature, log_shares
from geoprep_models.heads.folds import Folds, held_out
from geoprep_models.heads.linear import Probe, standard_scale

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestClassifier

FLOOR = 0.01  # added to each member's probabilities, so that neither can veto a class
MOST_DEPTH = 10
_TREES, _TRIAL_TREES, _MOST_SAMPLES = 120, 40, 20_000
_LEVEL_FEATURES, _LEVEL_EMPHASIS = 4, 2  # the last features are the depth and its steps, which are penalised less
# How freely the regression may use learned features, and the forest's share. The first of each is the default.
_LEARNED_SCALES, _FOREST_SHARES = (0.25, 0.0, 1.0), (0.5, 0.85, 0.15)
_EVIDENCE = 2.0  # standard errors over blocks by which another choice must beat the default


@dataclass(frozen=True)
class _Members:
    classes: int
    learned: int  # the number of leading features that come from the network

    def forest(self, known: Examples, trees: int) -> RandomForestClassifier:
        from sklearn.ensemble import RandomForestClassifier

        leaves = {"min_weight_fraction_leaf": min(0.04, 0.55 / len(known.labels) ** 0.5), "min_samples_leaf": 2}
        forest = RandomForestClassifier(trees, max_features=0.3, max_depth=MOST_DEPTH, random_state=0, **leaves)
        return forest.fit(known.features[:, self.learned :], known.labels, known.weights)

    def votes(self, forest: RandomForestClassifier, features: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(features), self.classes))
        votes[:, forest.classes_] = forest.predict_proba(features[:, self.learned :])
        return votes

    def regression(self, known: Examples, learned_scale: float) -> Probe:
        from sklearn.linear_model import LogisticRegression

        learned, given = (1 / standard_scale(part) for part in np.hsplit(known.features, [self.learned]))
        statistics, level = np.split(given, [-_LEVEL_FEATURES])
        scale = np.concatenate([learned * learned_scale, statistics, level * _LEVEL_EMPHASIS])
        regression = LogisticRegression(alpha=min(len(known.labels), 500) / 10, max_iter=200, tol=1e-3)
        return Probe.fitted(regression, known, self.classes, scale)

    def offset(self, known: Examples) -> np.ndarray:
        return np.where(np.bincount(known.labels, minlength=self.classes), 0, NEVER)


def fit_ensemble(
    known: Examples, classes: int, learned: int, choosing: Folds, calibrating: Folds
) -> tuple[dict[str, torch.Tensor], np.ndarray]:
    """The head's state, and its logits for the samples that `calibrating` holds out."""
    members = _Members(classes, learned)
    logits = _trials(members, known, choosing)
    scale, share = _chosen(logits, known[held_out(choosing)]) if choosing else next(iter(logits))
    some = known[at_most(len(known.labels), _MOST_SAMPLES)]
    state = _state(members, known, members.regression(some, scale), members.forest(some, _TREES), share)
    return state, (logits if calibrating is choosing else _trials(members, known, calibrating))[scale, share]


def _trials(members: _Members, known: Examples, folds: Folds) -> dict[tuple[float, float], np.ndarray]:
    """The held-out logits under each choice of learned scale and forest share."""
    choices = itertools.product(_LEARNED_SCALES, _FOREST_SHARES)
    trials = {choice: [np.empty((0, members.classes))] for choice in choices}
    for fitting, held in ((known[fitting], known.features[held]) for fitting, held in folds):
        votes = np.log(members.votes(members.forest(fitting, _TRIAL_TREES), held) + FLOOR)
        for scale in _LEARNED_SCALES:
            shares = np.log(np.exp(log_shares(members.regression(fitting, scale).logits(held))) + FLOOR)
            for share in _FOREST_SHARES:
                trials[scale, share].append(shares + share * (votes - shares) + members.offset(fitting))
    return {choice: np.concatenate(parts) for choice, parts in trials.items()}


def _chosen(logits: dict[tuple[float, float], np.ndarray], held: Examples) -> tuple[float, float]:
    """With few labels, the best of many choices is mostly luck, so the default stands until it clearly loses."""
    blocks, losses = np.unique(held.clusters, return_inverse=True)[1], {}
    labels, weights = held.labels, held.weights
    for choice, values in logits.items():
        right = log_shares(values / best_temperature(values, labels))[np.arange(len(labels)), labels]
        losses[choice] = np.bincount(blocks, -weights * np.maximum(right, np.log(FLOOR)))
    default = next(iter(losses))
    gains = {choice: losses[default] - loss for choice, loss in losses.items()}
    clear = [
        c for c, gain in gains.items() if len(gain) >= 8 and gain.sum() > _EVIDENCE * gain.std() * len(gain) ** 0.5
    ]
    return max(clear, key=lambda choice: gains[choice].sum(), default=default)


def _state(
    members: _Members, known: Examples, probe: Probe, forest: RandomForestClassifier, share: float
) -> dict[str, torch.Tensor]:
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
    passed = np.eye(known.features.shape[1])[members.learned :]
    numbers = {
        "weight": np.vstack([probe.weight, passed]),
        "bias": np.append(probe.bias, np.zeros(len(passed))),
        "forest_share": np.array(share),
        "offset": members.offset(known),
        "threshold": np.where(rounded > threshold, np.nextafter(rounded, -np.inf), rounded),
        "votes": votes,
    }
    places = {"roots": roots[:-1], "depths": [tree.max_depth for tree in trees], "feature": np.maximum(feature, 0)}
    state = {name: torch.tensor(values, dtype=torch.float32) for name, values in numbers.items()}
    state |= {
        name: torch.tensor(values, dtype=torch.int64) for name, values in (places | {"children_of": children}).items()
    }
    return state
