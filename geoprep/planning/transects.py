"""Choose transects greedily, by what each would teach for every metre travelled, leaving enough to get home."""

import math
from dataclasses import dataclass

import numpy as np

from geoprep.planning.ground import Ground
from geoprep.planning.information import Information
from geoprep.planning.routing import Ways, clear_share
from geoprep.planning.waters import Waters

_CANDIDATES, _ATTEMPTS = 400, 4
SHORTEST = 0.125  # of the usual length

type Waypoints = list[tuple[np.ndarray, str]]  # each (column, row), with the kind of leg that leads to it


@dataclass(frozen=True)
class Dive:
    budget: float  # metres
    length: float  # of the longest transect
    returns: bool


def _cells(starts: np.ndarray, ends: np.ndarray, count: int = 24) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns under evenly spaced points along lines."""
    places = np.linspace(starts, ends, count).astype(int)
    return places[..., 1], places[..., 0]


class Planner:
    def __init__(self, ground: Ground, waters: Waters, dive: Dive, seed: int) -> None:
        self._ground, self._waters, self._dive, self._random = ground, waters, dive, np.random.default_rng(seed)
        self._prior = Information.of(ground, waters.surveyable, dive.budget, self._random)
        self._cells = np.argwhere(waters.surveyable)[:, ::-1] + 0.5
        self._launch = None if waters.start is None else Ways.of(ground, waters.passable, waters.start, dive.budget)

    def best(self) -> Waypoints:
        """None if no transect fits."""
        attempts = max(1, min(_ATTEMPTS, round(25 * self._dive.length / self._dive.budget)))
        return min((self._route() for _ in range(attempts)), key=lambda route: route[0])[1]

    def _route(self) -> tuple[float, Waypoints]:
        """With the variance that it leaves."""
        ground, known, ways, left = self._ground, self._prior, self._launch, self._dive.budget
        route: Waypoints = []
        novelty = np.ones(self._waters.surveyable.shape)  # a cell teaches little the second time
        while len(candidates := self._candidates(ways, left)):
            starts, ends, transit = candidates[:, :2], candidates[:, 2:4], candidates[:, 4]
            lengths = ground.metres(starts, ends)
            costs = lengths + transit + 0.05 * self._dive.length  # a short transect is charged for its turn too
            best = np.argmax(known.gains(starts, ends, lengths) * novelty[_cells(starts, ends)].mean(axis=0) / costs)
            novelty[_cells(starts[best], ends[best], sum(novelty.shape))] *= 0.1
            turns = ways.to(starts[best]) if ways else [starts[best]]
            route += [] if route else [(turns[0], "start")]
            route += [*((turn, "transit") for turn in turns[1:]), (ends[best], "survey")]
            left -= lengths[best] + ground.metres(np.array(turns)[:-1], np.array(turns)[1:]).sum()
            known = known.after(starts[best], ends[best], lengths[best])
            ways = Ways.of(ground, self._waters.passable, ends[best], left)
        if route and self._launch and self._dive.returns:
            route += [(turn, "home") for turn in self._launch.to(route[-1][0])[-2::-1]]
        return known.variance, route

    def _candidates(self, ways: Ways | None, left: float) -> np.ndarray:
        """Random transects that keep to the limits, as rows of start, end and metres of transit."""
        ground, dive, random = self._ground, self._dive, self._random
        starts = self._starts(ways, left)
        transit = ways.lengths(starts) if ways else np.zeros(len(starts))
        heading = random.uniform(0, 2 * math.pi, len(starts))
        step = np.column_stack([np.cos(heading), np.sin(heading)]) / ground.grid.cell_metres
        reach = np.minimum(dive.length * random.choice([0.25, 0.5, 1, 1], len(starts)), 0.99 * (left - transit)).clip(0)
        ends = starts + step * reach[:, None]
        ends = starts + (ends - starts) * clear_share(self._waters.surveyable, starts, ends)[:, None]
        lengths = ground.metres(starts, ends)
        home = self._launch.lengths(ends) if self._launch and dive.returns else 0
        fits = (lengths >= SHORTEST * dive.length) & (lengths + transit + home <= left)
        fits &= clear_share(self._waters.surveyable, starts, ends) == 1
        return np.column_stack([starts, ends, transit])[fits]

    def _starts(self, ways: Ways | None, left: float) -> np.ndarray:
        """Within reach. Many are near, or go straight on."""
        if ways is None:
            return self._random.choice(self._cells, _CANDIDATES)
        surveyable, quarter = self._waters.surveyable, _CANDIDATES // 4
        metres = ways.metres[surveyable]
        needed = metres + (self._launch.metres[surveyable] if self._launch and self._dive.returns else 0)
        within = np.flatnonzero(needed <= 1.1 * left)
        if not len(within):
            return np.empty((0, 2))
        drawn = self._random.choice(within, 4 * _CANDIDATES)
        nearest = drawn[np.argsort(metres[drawn])[: quarter // 2]]
        starts = self._cells[np.concatenate([drawn[: 2 * quarter], self._random.choice(nearest, quarter)])]
        return np.vstack([starts, np.tile(ways.origin, (quarter, 1))])
