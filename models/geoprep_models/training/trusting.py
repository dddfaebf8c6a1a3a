"""Fit what a model knows about its own reliability, from labels that it did not learn from."""

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from geoprep_models.evaluation.probes import NEVER, Folds, at_most
from geoprep_models.inference.spaces import Space
from geoprep_models.networks.trust import COVERAGE, Trust, nearest_distance

_TEMPERATURES = (0.3, 5.0)
_MOST_REFERENCES, _MOST_CANDIDATES = 512, 5000


def best_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits under which the labels are likeliest. Classes that were never taught take no part."""
    rows = np.flatnonzero(logits[np.arange(len(labels)), labels] > NEVER / 2)

    def surprise(log_temperature: float) -> float:
        shares = log_softmax(logits[rows] / np.exp(log_temperature), axis=1)
        return log_temperature**2 - float(
            shares[np.arange(len(rows)), labels[rows]].sum()
        )  # a few labels leave it near 1

    return float(np.exp(minimize_scalar(surprise, bounds=np.log(_TEMPERATURES), options={"xatol": 0.01}).x))


def calibrate(trust: Trust, logits: np.ndarray, labels: np.ndarray) -> None:
    """Set the temperature, and the split-conformal bound on the true class's probability."""
    if not len(labels):
        return
    temperature = best_temperature(logits, labels)
    right = np.sort(softmax(logits / temperature, axis=1)[np.arange(len(labels)), labels])
    missed = int((len(labels) + 1) * (1 - COVERAGE) + 1e-9)
    trust.temperature.fill_(temperature)
    trust.least_probability.fill_(float(right[missed - 1]) if missed else 0)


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
