"""The shortest ways through passable cells. Places are (column, row)."""

import heapq
from dataclasses import dataclass

import numpy as np

from geoprep.planning.ground import Ground
from geoprep.runtime.jit import inlined, kernel


@inlined
def _open(allowed: np.ndarray, u: float, v: float) -> bool:
    return 0 <= u < allowed.shape[1] and 0 <= v < allowed.shape[0] and allowed[int(v), int(u)]


@kernel
def clear_share(allowed: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """How far along each line the vehicle gets before it would touch a cell that is not allowed."""
    shares = np.ones(len(starts))
    for n in range(len(starts)):
        across, down = ends[n, 0] - starts[n, 0], ends[n, 1] - starts[n, 1]
        steps = int(2 * max(abs(across), abs(down))) + 1
        for step in range(steps):  # a step lies within the box of its two ends
            u, v = starts[n, 0] + across * step / steps, starts[n, 1] + down * step / steps
            u2, v2 = u + across / steps, v + down / steps
            if not (
                _open(allowed, u, v) and _open(allowed, u2, v2) and _open(allowed, u, v2) and _open(allowed, u2, v)
            ):
                shares[n] = step / steps
                break
    return shares


@kernel
def _flood(
    allowed: np.ndarray,
    widths: np.ndarray,
    heights: np.ndarray,
    first: int,
    most: float,
    metres: np.ndarray,
    back: np.ndarray,
) -> None:
    """Dijkstra's method on the flat cells. A diagonal step needs both cells beside it, so no corner is cut."""
    columns, queue = allowed.shape[1], [(0.0, first)]
    metres[first] = 0
    while queue:
        reached, cell = heapq.heappop(queue)
        row, column = divmod(cell, columns)
        if reached > metres[cell] or reached > most:
            continue
        for i in range(row - 1, row + 2):
            for j in range(column - 1, column + 2):
                if _open(allowed, j, i) and allowed[row, j] and allowed[i, column]:
                    further = reached + np.hypot((j - column) * widths[row], (i - row) * heights[row])
                    if further < metres[i * columns + j]:
                        metres[i * columns + j], back[i * columns + j] = further, cell
                        heapq.heappush(queue, (further, i * columns + j))


@dataclass(frozen=True)
class Ways:
    """From one place to everywhere within some distance."""

    ground: Ground
    passable: np.ndarray
    origin: np.ndarray
    metres: np.ndarray
    back: np.ndarray

    @classmethod
    def of(cls, ground: Ground, passable: np.ndarray, origin: np.ndarray, most: float) -> Ways:
        metres, back = np.full(passable.size, np.inf), np.full(passable.size, -1)
        sizes = ground.cell_metres(np.arange(len(passable)) + 0.5)
        _flood(passable, *sizes, int(origin[1]) * passable.shape[1] + int(origin[0]), float(most), metres, back)
        return cls(ground, passable, origin, metres.reshape(passable.shape), back)

    def _in_sight(self, origin: np.ndarray, places: np.ndarray) -> np.ndarray:
        return clear_share(self.passable, np.tile(origin, (len(places), 1)), places) == 1

    def lengths(self, places: np.ndarray) -> np.ndarray:
        """No less than those of `to`; infinite where there is no way."""
        cells, metres = np.floor(places), self.ground.metres
        ends = metres(cells + 0.5, places) + metres(np.floor(self.origin) + 0.5, self.origin)
        around = 1.001 * (self.metres[cells[:, 1].astype(int), cells[:, 0].astype(int)] + ends)
        return np.where(self._in_sight(self.origin, places), metres(self.origin, places), around)

    def to(self, place: np.ndarray) -> list[np.ndarray]:
        """The turning points from the origin to a place, both included."""
        columns = self.passable.shape[1]
        cell, cells = int(place[1]) * columns + int(place[0]), []
        while cell >= 0:
            cells.append(divmod(cell, columns)[::-1])
            cell = self.back[cell]
        ahead, turns = np.vstack([np.array(cells[::-1]) + 0.5, place]), [self.origin]
        while len(ahead):
            farthest = np.flatnonzero(self._in_sight(turns[-1], ahead))[-1]
            turns.append(ahead[farthest])
            ahead = ahead[farthest + 1 :]
        return turns
