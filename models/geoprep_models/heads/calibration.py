"""Fit what a model knows about its own reliability, from labels that it did not learn from."""

import numpy as np

from geoprep_models.heads.base import NEVER
from geoprep_models.heads.trust import COVERAGE, Trust

_TEMPERATURES = (0.3, 5.0)


def log_shares(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def best_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits under which the labels are likeliest."""
    from scipy.optimize import minimize_scalar

    def surprise(log_temperature: float) -> float:
        likelihood = log_shares(logits / np.exp(log_temperature))[np.arange(len(labels)), labels].sum()
        return log_temperature**2 - float(likelihood)  # a few labels leave it near 1

    return float(np.exp(minimize_scalar(surprise, bounds=np.log(_TEMPERATURES), options={"xatol": 0.01}).x))


def calibrate(trust: Trust, logits: np.ndarray, labels: np.ndarray, tempered: bool = True) -> None:
    """Set the temperature, and the split-conformal bound on the true class's probability, if that was taught."""
    taught = logits[np.arange(len(labels)), labels] > NEVER / 2
    logits, labels = logits[taught], labels[taught]
    if not len(labels):
        return
    temperature = best_temperature(logits, labels) if tempered else 1
    right = np.sort(np.exp(log_shares(logits / temperature))[np.arange(len(labels)), labels])
    missed = int((len(labels) + 1) * (1 - COVERAGE) + 1e-9)
    trust.temperature.fill_(temperature)
    trust.least_probability.fill_(float(right[missed - 1]) if missed else 0)
