"""Ratios with 95% intervals: from a stratified random sample (Stehman, 2014), or by resampling blocks of points."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypedDict

import numpy as np

_Z, _RESAMPLES, _NEIGHBOURS = 1.96, 2000, 2


class Estimate(TypedDict):
    """None where the points cannot say."""

    estimate: float | None
    low: float | None
    high: float | None


UNKNOWN = Estimate(estimate=None, low=None, high=None)


class Estimator(Protocol):
    def ratio(self, above: np.ndarray, below: np.ndarray) -> Estimate:
        """Of the totals, over the whole map, of two quantities that are known at each point."""


@dataclass(frozen=True)
class Stratified:
    strata: np.ndarray  # of each point, from 0
    hectares: np.ndarray  # of each stratum
    places: np.ndarray | None = None  # in metres, if the points were spread over each stratum on purpose

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.strata, minlength=len(self.hectares))

    @cached_property
    def _neighbours(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each stratum's points, and as (point, neighbour) the nearest others of that stratum."""
        from scipy.spatial import KDTree

        assert self.places is not None
        found = []
        for stratum in np.flatnonzero(self._counts > 1):
            own = np.flatnonzero(self.strata == stratum)
            nearest = KDTree(self.places[own]).query(self.places[own], min(len(own), 1 + _NEIGHBOURS))[1]
            found.append((own, own[nearest[:, 1:]]))
        return found

    def _variances(self, residuals: np.ndarray) -> np.ndarray:
        """At each point: about its stratum's mean or, since spreading cancels wide trends, about its neighbours."""
        if self.places is None:
            counts = self._counts[self.strata]
            centred = residuals - np.bincount(self.strata, residuals)[self.strata] / counts
            return np.square(centred) * counts / np.maximum(counts - 1, 1)
        variances = np.zeros(len(residuals))
        for own, others in self._neighbours:
            variances[own] = np.square(residuals[own, None] - residuals[others]).mean(axis=1) / 2
        return variances

    def ratio(self, above: np.ndarray, below: np.ndarray) -> Estimate:
        weights = (self.hectares / np.maximum(self._counts, 1))[self.strata]
        total = float(weights @ below)
        if not total:
            return UNKNOWN
        ratio = float(weights @ above) / total
        margin = _Z * float(np.square(weights) @ self._variances(above - ratio * below)) ** 0.5 / total
        return Estimate(estimate=ratio, low=ratio - margin, high=ratio + margin)


@dataclass(frozen=True)
class Blocks:
    blocks: np.ndarray  # of each point, from 0

    @cached_property
    def _draws(self) -> np.ndarray:
        count = int(self.blocks.max()) + 1
        return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(float)

    def ratio(self, above: np.ndarray, below: np.ndarray) -> Estimate:
        if not below.any():
            return UNKNOWN
        estimate = float(above.sum() / below.sum())
        if len(np.unique(self.blocks[below > 0])) < 2:
            return Estimate(estimate=estimate, low=None, high=None)
        tops, bottoms = (self._draws @ np.bincount(self.blocks, values) for values in (above, below))
        low, high = np.percentile(tops[bottoms > 0] / bottoms[bottoms > 0], [2.5, 97.5]).tolist()
        return Estimate(estimate=estimate, low=low, high=high)


def changed(estimate: Estimate, change: Callable[[float], float]) -> Estimate:
    """`change` must not decrease."""
    middle, low, high = (
        None if value is None else change(value) for value in (estimate["estimate"], estimate["low"], estimate["high"])
    )
    return Estimate(estimate=middle, low=low, high=high)


def share(
    estimator: Estimator, above: np.ndarray, below: np.ndarray, times: float = 1, *, certain: bool = False
) -> Estimate:
    """Of the ground where `below` holds, the share where `above` does too.

    Points that all agree show no variance. Unless they could not have differed, which is `certain`, they get the
    exact binomial bound.
    """
    found = estimator.ratio(1.0 * (above & below), 1.0 * below)
    if found["low"] is not None and not certain:
        bound = 0.025 ** (1 / int(below.sum()))
        if above[below].all():
            found["low"] = bound
        elif not above[below].any():
            found["high"] = 1 - bound
    return changed(found, lambda value: times * min(max(value, 0), 1))
