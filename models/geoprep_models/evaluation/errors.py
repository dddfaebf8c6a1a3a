"""Scores from squared errors, for probabilities and values alike, with intervals by resampling whole blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geoprep.results.metrics import Scores

_RESAMPLES, _BINS = 1000, 10


@dataclass(frozen=True)
class Errors:
    """Arrays are (tested sample, output). Truth is NaN where it is unknown."""

    truth: np.ndarray
    training_means: np.ndarray  # of the fold that each sample was tested in
    blocks: np.ndarray  # numbered from 0
    own_units: bool = False  # the outputs cannot be added up, so their scores are averaged

    @cached_property
    def _draws(self) -> np.ndarray:
        """How often each block is counted: once in the first row, and then at random."""
        count = int(self.blocks.max()) + 1
        return np.vstack([np.ones(count), np.random.default_rng(0).multinomial(count, [1 / count] * count, _RESAMPLES)])

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """As (draw, output), over the samples whose truth is known."""
        by_block = np.zeros((self._draws.shape[1], values.shape[1]))
        np.add.at(by_block, self.blocks, np.where(np.isfinite(self.truth), values, 0))
        return self._draws @ by_block

    def _pooled(self, errors: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """1 less the ratio of two sums of squares. An output that never varied takes no part."""
        if not self.own_units:
            errors, baseline = errors.sum(axis=-1, keepdims=True), baseline.sum(axis=-1, keepdims=True)
        varied = baseline > 1e-12
        shares = np.where(varied, 1 - errors / np.where(varied, baseline, 1), 0)
        return shares.sum(axis=-1) / np.maximum(varied.sum(axis=-1), 1)

    def skill(self, estimates: np.ndarray) -> float:
        sums = (np.nansum(np.square(guess - self.truth), axis=0) for guess in (estimates, self.training_means))
        return float(self._pooled(*sums))

    def _figures(self, estimates: np.ndarray) -> dict[str, np.ndarray]:
        counts = np.maximum(self._totals(np.ones(self.truth.shape)), 1)
        errors, baseline = (self._totals(np.square(guess - self.truth)) for guess in (estimates, self.training_means))
        centred = self.truth - self._totals(self.truth)[0] / counts[0]
        variation = self._totals(np.square(centred)) - np.square(self._totals(centred)) / counts
        return {
            "skill": self._pooled(errors, baseline),
            "brier": (errors / counts).sum(axis=1),
            "r2": self._pooled(errors, variation),
            "rmse": np.sqrt((errors / counts).mean(axis=1)),
        }

    def _summarised(self, draws: dict[str, np.ndarray], scores: Scores) -> Scores:
        summary: dict = {**scores, **{name: float(values[0]) for name, values in draws.items()}}
        intervals = {name: self._interval(values) for name, values in draws.items()}
        summary["intervals"] = scores.get("intervals", {}) | intervals
        return Scores(**summary)

    def _interval(self, draws: np.ndarray) -> list[float] | None:
        return np.percentile(draws[1:], [2.5, 97.5]).tolist() if self._draws.shape[1] > 1 else None

    def scores(self, estimates: np.ndarray, figures: tuple[str, ...], beside: Scores) -> Scores:
        draws = self._figures(estimates)
        return self._summarised({name: draws[name] for name in figures}, beside)

    def lead(self, ours: np.ndarray, theirs: np.ndarray, figures: tuple[str, ...], beside: Scores) -> Scores:
        first, second = self._figures(ours), self._figures(theirs)
        return self._summarised({name: first[name] - second[name] for name in figures}, beside)

    def of_output(self, output: int) -> Errors:
        return Errors(self.truth[:, [output]], self.training_means[:, [output]], self.blocks)

    def mean_errors(self, estimates: np.ndarray) -> list[list[float] | None]:
        """For each output, a 95% interval for its true mean less its mean estimate."""
        counts = np.maximum(self._totals(np.ones(self.truth.shape)), 1)
        return [self._interval(draws) for draws in (self._totals(self.truth - estimates) / counts).T]


def reliability(estimates: np.ndarray, truth: np.ndarray, edges: np.ndarray | None = None) -> list[list[float]]:
    """For each bin of estimates: their mean, the truth's mean, and their count. By default the bins are deciles."""
    estimates, truth = estimates[np.isfinite(truth)], truth[np.isfinite(truth)]
    if edges is None:
        edges = np.quantile(estimates, np.arange(1, _BINS) / _BINS) if len(truth) else np.empty(0)
    bins = np.searchsorted(edges, estimates)
    return [
        [float(estimates[bins == n].mean()), float(truth[bins == n].mean()), int(np.sum(bins == n))]
        for n in np.unique(bins)
    ]
