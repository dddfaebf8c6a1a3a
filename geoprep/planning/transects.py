"""Choose transects that sample every kind of ground, in proportion to the need for labels there.

The ground is parted into kinds by k-means. A route is worth the sum over kinds of `weight * log(1 + metres / scale)`,
so the first metres of a kind count most. Transects are added greedily, by worth for each metre travelled.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.ndimage import binary_dilation

from geoprep.planning.ground import Ground
from geoprep.runtime.jit import inlined, kernel

_KINDS, _CLUSTERED_CELLS = 48, 20_000
_CANDIDATES, _ATTEMPTS = 3000, 12
_SHORTEST = 0.125  # of the usual length
_SEEN_WITHIN = 2  # cells; ground this near an earlier transect teaches nothing new


@dataclass(frozen=True)
class Limits:
    surveyable: np.ndarray
    passable: np.ndarray  # in transit
    budget: float  # metres
    length: float
    start: np.ndarray | None  # (column, row)


@inlined
def _open(allowed: np.ndarray, u: float, v: float, outside: bool) -> bool:
    inside = 0 <= u < allowed.shape[1] and 0 <= v < allowed.shape[0]
    return allowed[int(v), int(u)] if inside else outside


@kernel
def _clear_share(allowed: np.ndarray, starts: np.ndarray, ends: np.ndarray, outside: bool) -> np.ndarray:
    """How far along each line the vehicle gets before it would touch a cell that is not allowed."""
    shares = np.ones(len(starts))
    for n in range(len(starts)):
        across, down = ends[n, 0] - starts[n, 0], ends[n, 1] - starts[n, 1]
        steps = int(2 * max(abs(across), abs(down))) + 1
        for step in range(steps):  # a step lies within the box of its two ends
            u, v = starts[n, 0] + across * step / steps, starts[n, 1] + down * step / steps
            u2, v2 = u + across / steps, v + down / steps
            clear = _open(allowed, u, v, outside) and _open(allowed, u2, v2, outside)
            if not (clear and _open(allowed, u, v2, outside) and _open(allowed, u2, v, outside)):
                shares[n] = step / steps
                break
    return shares


@kernel
def _sampled(
    kinds: np.ndarray, value: np.ndarray, starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """(line, kind): metres, each weighted by its cell's value."""
    metres = np.zeros((len(starts), _KINDS))
    for n in range(len(starts)):
        across, down = ends[n, 0] - starts[n, 0], ends[n, 1] - starts[n, 1]
        steps = int(max(abs(across), abs(down))) + 1
        for step in range(steps):
            row = int(starts[n, 1] + down * step / steps)
            column = int(starts[n, 0] + across * step / steps)
            metres[n, kinds[row, column]] += value[row, column] * lengths[n] / steps
    return metres


class Planner:
    def __init__(self, ground: Ground, limits: Limits, seed: int) -> None:
        self._ground, self._limits, self._random = ground, limits, np.random.default_rng(seed)
        usable = limits.surveyable
        self._cells = np.argwhere(usable)[:, ::-1] + 0.5
        parts = (np.nan_to_num(part[:, usable].T).astype(float) for part in (ground.features, ground.lowest[None]))
        features = np.hstack([part / (part.var(axis=0).sum() ** 0.5 + 1e-9) for part in parts])  # depth counts as half
        some = features[self._random.permutation(len(features))[:_CLUSTERED_CELLS]]
        with warnings.catch_warnings(action="ignore"):  # about empty clusters, which do no harm
            centres = kmeans2(some, min(_KINDS, len(some)), 15, minit="points", seed=self._random)[0]
        self._kinds = np.zeros(usable.shape, np.int64)
        self._kinds[usable] = vq(features, centres)[0]
        self._value = np.where(usable, np.nan_to_num(ground.need) + 1e-3, 0).astype(float)
        self._value /= self._value[usable].mean()
        self._weights = np.bincount(self._kinds[usable], self._value[usable], _KINDS) / usable.sum()
        self._weights **= 0.5  # a rare kind may be a habitat of its own
        self._scale = limits.budget / _KINDS / 4

    def best(self) -> np.ndarray:
        """(transect, start or end, column or row), in the order of travel."""
        attempts = max(1, min(_ATTEMPTS, round(50 * self._limits.length / self._limits.budget)))
        return max((self._route() for _ in range(attempts)), key=lambda route: route[0])[1]

    def _worth(self, metres: np.ndarray) -> np.ndarray:
        return np.log1p(metres / self._scale) @ self._weights

    def _route(self) -> tuple[float, np.ndarray]:
        limits, value, sampled = self._limits, self._value.copy(), np.zeros(_KINDS)
        here, left, route = limits.start, limits.budget, list[tuple[np.ndarray, np.ndarray]]()
        while True:
            starts, ends, transit = self._candidates(here, left, first=not route)
            if not len(starts):
                return float(self._worth(sampled)), np.reshape(route, (-1, 2, 2))
            lengths = self._ground.metres(starts, ends)
            gained = _sampled(self._kinds, value, starts, ends, lengths)
            # A short transect is charged for its turn too.
            best = np.argmax(
                (self._worth(sampled + gained) - self._worth(sampled)) / (lengths + transit + 0.05 * limits.length)
            )
            route.append((starts[best], ends[best]))
            here = ends[best]
            left = left - lengths[best] - transit[best]
            sampled = sampled + gained[best]
            self._discount(value, starts[best], here)

    def _candidates(
        self, here: np.ndarray | None, left: float, first: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Random transects that keep to the limits, and the transit to each. Many go straight on from `here`."""
        ground, limits, random = self._ground, self._limits, self._random
        starts = self._cells[random.integers(len(self._cells), size=_CANDIDATES)]
        transit = np.zeros(_CANDIDATES)
        if here is not None:
            nearest = starts[np.argsort(ground.metres(here, starts))[: _CANDIDATES // 50]]
            starts[: _CANDIDATES // 4] = random.choice(nearest, _CANDIDATES // 4)
            starts[_CANDIDATES // 4 : _CANDIDATES // 2] = here
            transit = ground.metres(here, starts)
        heading = random.uniform(0, 2 * math.pi, _CANDIDATES)
        step = np.column_stack([np.cos(heading), np.sin(heading)]) / ground.grid.cell_metres
        reach = np.minimum(limits.length * random.choice([0.25, 0.5, 1, 1], _CANDIDATES), 0.99 * (left - transit)).clip(
            0
        )
        ends = starts + step * reach[:, None]
        ends = starts + (ends - starts) * _clear_share(limits.surveyable, starts, ends, False)[:, None]
        lengths = ground.metres(starts, ends)
        fits = (lengths >= _SHORTEST * limits.length) & (lengths + transit <= left)
        if here is not None:
            back = _clear_share(limits.passable, starts, np.tile(here, (_CANDIDATES, 1)), True)
            # The way from a start point in a harbour has to cross ground that is otherwise barred.
            fits &= (back == 1) | (first and not (back[fits] == 1).any())
        return starts[fits], ends[fits], transit[fits]

    def _discount(self, value: np.ndarray, start: np.ndarray, end: np.ndarray) -> None:
        column, row = np.linspace(start, end, int(np.abs(end - start).max()) + 2).astype(int).T
        top, left = (max(0, axis.min() - _SEEN_WITHIN) for axis in (row, column))
        near = value[top : row.max() + _SEEN_WITHIN + 1, left : column.max() + _SEEN_WITHIN + 1]
        track = np.zeros(near.shape, bool)
        track[row - top, column - left] = True
        near[binary_dilation(track, iterations=_SEEN_WITHIN)] *= 0.05
