"""What a transect would teach: by how much its labels would lower a Gaussian process's variance over the whole map.

The process is like the habitat recipe's, with kernels on terrain, depth and position, through a few landmarks.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from geoprep.planning.ground import Ground

_LANDMARKS, _JUDGES, _NEIGHBOURS, _POINTS = 96, 4000, 500, 8
_LABELS_A_DIVE = 60  # as many independent labels as one dive's are worth


@dataclass(frozen=True)
class Information:
    inputs: np.ndarray  # (row, column, terrain, then depth and two coordinates)
    landmarks: np.ndarray
    whitening: np.ndarray
    wanted: np.ndarray  # the mean outer product of the map's cells' coordinates, weighted by their need
    covariance: np.ndarray
    spacing: float  # metres of track for each independent label

    @classmethod
    def of(cls, ground: Ground, surveyable: np.ndarray, budget: float, random: np.random.Generator) -> Information:
        places = np.indices(surveyable.shape) * np.array(ground.grid.cell_metres)[::-1, None, None]
        parts = [np.nan_to_num(part) for part in (ground.features, ground.deepest[None], places)]
        parts = [part - part[:, surveyable].mean(axis=1)[:, None, None] for part in parts]
        inputs = np.dstack(
            [np.moveaxis(part / (part[:, surveyable].var(axis=1).sum() ** 0.5 + 1e-9), 0, -1) for part in parts]
        )
        judges = random.permutation(np.flatnonzero(surveyable))[:_JUDGES]
        judged = inputs.reshape(-1, inputs.shape[2])[judges]
        # A rare kind of ground may be a habitat of its own, so it counts for more than its area.
        rarity = (np.exp(-cdist(judged[:, :-3], judged[:_NEIGHBOURS, :-3], "sqeuclidean")).mean(axis=1) + 0.002) ** -0.5
        landmarks = random.choice(judged, min(_LANDMARKS, len(judged)), replace=False, p=rarity / rarity.sum())
        whitening = np.linalg.inv(np.linalg.cholesky(_kernel(landmarks, landmarks) + 0.01 * np.eye(len(landmarks)))).T
        need = rarity * (np.nan_to_num(ground.need.ravel()[judges]) + 1e-3)
        basis = _kernel(judged, landmarks) @ whitening
        prior = cls(
            inputs,
            landmarks,
            whitening,
            basis.T * need @ basis / need.sum(),
            np.eye(len(landmarks)),
            budget / _LABELS_A_DIVE,
        )
        spots = np.unique(np.floor(ground.labels * ground.grid.cell_metres / prior.spacing), axis=0, return_index=True)[
            1
        ]
        return prior._given(prior._basis(ground.labels[spots]))

    def _basis(self, places: np.ndarray) -> np.ndarray:
        column, row = np.clip(places, 0, np.array(self.inputs.shape[1::-1]) - 1).astype(int).T
        return _kernel(self.inputs[row, column], self.landmarks) @ self.whitening

    def _along(self, starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """As (transect, point, landmark), scaled so that each point has a noise of 1."""
        steps = (np.arange(_POINTS)[:, None] + 0.5) / _POINTS
        basis = self._basis((starts[:, None] + steps * (ends - starts)[:, None]).reshape(-1, 2))
        return basis.reshape(len(starts), _POINTS, -1) * np.sqrt(lengths / _POINTS / self.spacing)[:, None, None]

    def _given(self, basis: np.ndarray) -> Information:
        return replace(self, covariance=np.linalg.inv(np.linalg.inv(self.covariance) + basis.T @ basis))

    @property
    def variance(self) -> float:
        return float(np.sum(self.covariance * self.wanted))

    def gains(self, starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        basis = self._along(starts, ends, lengths)
        spread = (basis.reshape(-1, basis.shape[2]) @ self.covariance).reshape(basis.shape)
        useful = (spread.reshape(-1, basis.shape[2]) @ self.wanted).reshape(basis.shape) @ spread.mT
        return np.trace(np.linalg.solve(spread @ basis.mT + np.eye(_POINTS), useful), axis1=1, axis2=2)

    def after(self, start: np.ndarray, end: np.ndarray, length: float) -> Information:
        return self._given(self._along(start[None], end[None], np.array([length]))[0])


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    parts = (slice(-3), slice(-3, -2), slice(-2, None))
    terrain, depth, place = (
        cdist(points[:, part], landmarks[:, part], "sqeuclidean").astype(np.float32) for part in parts
    )
    return np.exp(-terrain) + 0.3 * np.exp(-depth / 2) + 0.3 * np.exp(-np.sqrt(place) / 0.3)
