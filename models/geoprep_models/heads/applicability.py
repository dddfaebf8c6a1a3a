"""A few dimensions in which distance means a difference in terrain."""

from dataclasses import dataclass

import numpy as np
import torch

from geoprep_models.data.subsets import at_most
from geoprep_models.heads.folds import Folds
from geoprep_models.heads.linear import standard_scale
from geoprep_models.heads.trust import Trust, nearest_distance

_DIMENSIONS = 11
_MOST_REFERENCES, _MOST_CANDIDATES = 512, 5000
_DEPTH_WEIGHT = 0.35  # beside a total deviation of 1 in all other features
_FULL_SHARE_FROM = 16  # given features; depth alone counts for less than all the learned ones


@dataclass(frozen=True)
class Space:
    weight: np.ndarray  # (dimension, feature)
    bias: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, learned: int, level: int | None, labels: np.ndarray | None = None) -> Space:
        """Principal components, and depth. Features that tell the classes apart count for more; -1 is no label.

        The first `learned` features come from a network, and the one at `level` is the depth.
        """
        mean = features.mean(axis=0)
        scale = 1 / np.concatenate([standard_scale(part) for part in np.hsplit(features, [learned]) if part.size])
        given = np.arange(len(mean)) >= learned
        weight = np.where(given, 1 / max(int(given.sum()), _FULL_SHARE_FROM), 1 / learned)
        if labels is not None:
            weight = weight * (0.02 + _explained((features - mean) * scale, labels))
        scale = scale * np.sqrt(weight / weight.sum())
        scaled = (features - mean) * scale
        axes = np.linalg.eigh(scaled.T.astype(float) @ scaled)[1][:, : -_DIMENSIONS - 1 : -1].T * scale
        if level is not None:  # a model is most often wrong at depths that it never met
            levels = features[slice(None) if labels is None else labels >= 0, level]
            axes = np.vstack([axes, np.eye(len(mean))[level] * _DEPTH_WEIGHT / (levels.std() + 1e-3)])
        return cls(axes.astype(np.float32), (-axes @ mean).astype(np.float32))

    def places(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weight.T + self.bias


def _explained(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The share of each feature's variance that lies between the classes."""
    known, labels = features[labels >= 0], labels[labels >= 0]
    within = sum(known[labels == label].var(axis=0) * np.mean(labels == label) for label in np.unique(labels))
    return np.clip(1 - (within + 1e-6) / (known.var(axis=0) + 1e-6), 0, 1)


def fit_applicability(trust: Trust, space: Space, features: np.ndarray, folds: Folds) -> None:
    """The area reaches to Q3 + 1.5 IQR of the distances from held-out training samples to the others."""
    places = torch.from_numpy(space.places(features))
    kept = _spread_out(places.numpy())
    distances = [
        nearest_distance(places[held], places[others]).numpy()
        for fitting, held in folds
        if len(others := np.intersect1d(fitting, kept))
    ]
    if not distances:
        return
    low, high = np.percentile(np.concatenate(distances), [25, 75])
    state = {
        "weight": space.weight,
        "bias": space.bias,
        "reference": places[kept],
        "farthest": high + 1.5 * (high - low),
    }
    trust.load_state_dict({name: torch.as_tensor(value).float() for name, value in state.items()}, strict=False)


def _spread_out(places: np.ndarray) -> np.ndarray:
    """A few samples that leave no other far from one of them. Every cell of a map is compared with each."""
    candidates, kept = at_most(len(places), _MOST_CANDIDATES), []
    places, gaps = places[candidates], np.full(len(candidates), np.inf)
    for _ in range(min(_MOST_REFERENCES, len(candidates))):
        kept.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.square(places - places[kept[-1]]).sum(axis=1))
    return np.unique(candidates[kept])
