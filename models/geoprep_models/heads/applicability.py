"""A few dimensions in which distance means a difference in terrain."""

from dataclasses import dataclass

import numpy as np
import torch

from geoprep_models.heads.linear import standard_scale
from geoprep_models.heads.process_fitting import spread_out
from geoprep_models.heads.trust import Trust

_DIMENSIONS = 11
_MOST_REFERENCES = 512
_REACH = 0.6  # in that deviation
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
        weight = np.where(given, 1 / max(int(given.sum()), _FULL_SHARE_FROM), 1 / max(learned, 1))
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


def fit_applicability(trust: Trust, space: Space, features: np.ndarray) -> None:
    """The area reaches a fixed way from the labels. A reach taken from the gaps between them would grow with those."""
    places = space.places(features)
    reference = places[spread_out(places, _MOST_REFERENCES)]
    state = {"weight": space.weight, "bias": space.bias, "reference": reference, "farthest": _REACH}
    trust.load_state_dict({name: torch.as_tensor(value).float() for name, value in state.items()}, strict=False)
