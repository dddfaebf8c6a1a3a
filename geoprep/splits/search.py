"""Score and improve a dealing of units: it should be balanced and lose little to the buffer."""

from dataclasses import dataclass

import numpy as np

from geoprep.splits.balancing import class_counts, imbalance
from geoprep.splits.layout import Layout

_SCORED_SAMPLES = 1200
_MOST_UNITS_TO_IMPROVE = 200


@dataclass(frozen=True)
class CostSample:
    """Some labelled samples that stand for all when the buffer's cost is estimated."""

    samples: np.ndarray
    touching: np.ndarray  # (sample, sample)

    @classmethod
    def drawn(cls, classes: np.ndarray, layout: Layout | None, random: np.random.Generator) -> CostSample:
        labelled = np.flatnonzero(classes >= 0) if (classes >= 0).any() else np.arange(len(classes))
        samples = random.permutation(labelled)[:_SCORED_SAMPLES]
        if layout is None:
            return cls(samples, np.eye(len(samples), dtype=np.float32))
        x, y = (layout.places[samples] / layout.reach).T
        return cls(samples, ((np.abs(x - x[:, None]) < 1) & (np.abs(y - y[:, None]) < 1)).astype(np.float32))


class SplitCost:
    """Parts are folds, or else train first and test last."""

    def __init__(
        self, units: np.ndarray, classes: np.ndarray, sample: CostSample, shares: np.ndarray, folds: bool
    ) -> None:
        self.counts, self._shares, self._folds = class_counts(units, classes), shares, folds
        self._units, self._unit_of = np.unique(units[sample.samples], return_inverse=True)
        self._touches = sample.touching @ np.eye(len(self._units), dtype=np.float32)[self._unit_of]
        self._classes = np.eye(self.counts.shape[1], dtype=np.float32)[classes[sample.samples]].T

    def cost(self, parts: np.ndarray) -> float:
        members = np.eye(len(self._shares), dtype=np.float32)[parts[self._units]]
        inside, near = members[self._unit_of], self._touches @ members > 0
        if self._folds:
            tested, trained = inside, ~near
            lost, unvalidated = 1 - (tested + trained).mean(axis=0), 0.0
        else:
            tested, trained = inside[:, -1:], ~near[:, 1:].any(axis=1, keepdims=True)
            validated = inside[:, 1:-1].any(axis=1) & ~near[:, -1]
            lost = 1 - (tested + trained).mean(axis=0) - validated.mean()
            unvalidated = 0.1 if len(self._shares) > 2 and not validated.any() else 0.0
        test_counts, train_counts = self._classes @ tested, self._classes @ trained
        unlearnable = (test_counts * (train_counts == 0)).sum(axis=0) / np.maximum(test_counts.sum(axis=0), 1)
        empty = ~test_counts.any(axis=0) | ~train_counts.any(axis=0)
        untested = self._classes.mean(axis=1) @ (test_counts.sum(axis=1) == 0)
        harm = (lost + 2 * lost**2 + unlearnable + 10 * empty).mean() + unvalidated + 2 * untested
        return imbalance(self.counts, parts, self._shares) + float(harm)

    def improved(self, parts: np.ndarray, random: np.random.Generator) -> tuple[float, np.ndarray]:
        """Move and swap single units while that helps. With many units, the first dealing is good already."""
        best = self.cost(parts)
        for _ in range(min(300, 12 * len(self._units)) if len(self._units) <= _MOST_UNITS_TO_IMPROVE else 0):
            first, second = random.choice(self._units, 2)
            changed = parts.copy()
            if parts[first] == parts[second] or random.random() < 0.3:
                changed[first] = random.integers(len(self._shares))
            else:
                changed[first], changed[second] = parts[second], parts[first]
            cost = self.cost(changed)
            if cost < best:
                best, parts = cost, changed
        return best, parts
