"""Universal kriging with an exponential variogram, as a control."""

import itertools

import numpy as np

from geoprep_models.data.subsets import at_most
from geoprep_models.heads.base import Examples

_MOST_FITTED, _MOST_USED = 400, 2500
_RANGES, _NUGGETS = (0.02, 0.06, 0.2, 0.6, 2), (0.03, 0.1, 0.3, 1, 3, 10)  # of the samples' spread; of the sill


def kriging(known: Examples, unknown: np.ndarray) -> np.ndarray:
    """The features are two coordinates and then the drift. Range and nugget are those of greatest likelihood."""
    from scipy.linalg import solve
    from scipy.spatial.distance import cdist

    known = known[at_most(len(known.labels), _MOST_USED)]
    given, asked = (np.ma.masked_invalid(part.astype(float)) for part in (known.features, unknown))
    centre, spread = given.mean(axis=0), given.std(axis=0) + 1e-9
    spread[:2] = np.hypot(*spread[:2])
    given, asked = (((part - centre) / spread).filled(0) for part in (given, asked))
    departures = known.matrix - known.means

    def covariance(first: np.ndarray, second: np.ndarray, reach: float) -> np.ndarray:
        return np.exp(-cdist(first[:, :2], second[:, :2]) / reach) + 10 * (1 + first[:, 2:] @ second[:, 2:].T)

    some, deviances = at_most(len(given), _MOST_FITTED), {}
    spectra = {reach: np.linalg.eigh(covariance(given[some], given[some], reach)) for reach in _RANGES}
    for (reach, (variances, axes)), nugget in itertools.product(spectra.items(), _NUGGETS):
        squares = np.square(axes.T @ departures[some]).sum(axis=1) / (variances + nugget)
        deviances[reach, nugget] = len(some) * np.log(squares.sum() + 1e-30) + np.log(variances + nugget).sum()
    reach, nugget = min(deviances, key=deviances.__getitem__)
    weights = solve(covariance(given, given, reach) + nugget * np.eye(len(given)), departures, assume_a="pos")
    parts = np.array_split(asked, len(asked) // 4096 + 1)
    return known.means + np.vstack([covariance(part, given, reach) @ weights for part in parts])
