"""The algebra behind the Gaussian process head, and the few choices that it makes on held-out blocks."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from geoprep_models.data.subsets import at_most
from geoprep_models.heads.base import Columns, Examples
from geoprep_models.heads.linear import standard_scale

# Each part's prior variance, beside a noise of 1. The first mixture stands unless another is clearly better.
_USUAL = {"constant": 1, "learned": 1, "levels": 1.5, "flags": 0.5, "terrain": 0.5, "curves": 0.3, "position": 0.3}
_MIXTURES = (_USUAL, _USUAL | {"learned": 8, "terrain": 4, "curves": 3, "flags": 3}, _USUAL | {"position": 2})
_EVIDENCE, _FEWEST_BLOCKS = 3.0, 8  # standard errors over blocks
_GAINS, _GAIN_DOUBT = np.linspace(0, 3, 31), 0.25
_MOST_LANDMARKS, _MOST_CANDIDATES, _TERRAIN_LENGTH, _JITTER = 160, 5000, 1.4, 0.01
_MOST_FAVOUR, _POWER, _SLACK = 5, 0.75, 1.25


def terrain_landmarks(known: Examples, columns: Columns, own_units: bool) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The features in the terrain kernel, their scales, and landmarks. Those that follow the targets count for more."""
    from sklearn.cluster import KMeans

    terrain = [place for place in range(columns.learned, columns.width) if place not in columns.levels]
    terrain = terrain or list(range(columns.width))  # an encoder of photos has only learned features
    some = known[at_most(len(known.labels), _MOST_CANDIDATES)]
    scale = 1 / standard_scale(some.features[:, terrain])
    scores, targets = (some.features - known.features.mean(axis=0))[:, terrain] * scale, _departures(some, own_units)
    relevance = np.linalg.norm(scores.T @ (targets * some.say[:, None]), axis=1) + 1e-9
    weights = 0.3 + relevance / np.sqrt(np.square(relevance).mean())
    weights = np.sqrt(weights / weights.sum()) / _TERRAIN_LENGTH
    landmarks = np.unique(scores * weights, axis=0)
    if len(landmarks) > _MOST_LANDMARKS:
        clusters = KMeans(_MOST_LANDMARKS, init="random", n_init=1, max_iter=3, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # about clusters that coincide, which do no harm
            landmarks = clusters.fit(landmarks).cluster_centers_
    return terrain, scale * weights, landmarks


def spread_out(places: np.ndarray, count: int) -> np.ndarray:
    """A few of the places, that leave no other far from one of them."""
    candidates, kept = at_most(len(places), _MOST_CANDIDATES), []
    places, gaps = places[candidates], np.full(len(candidates), np.inf)
    for _ in range(min(count, len(candidates))):
        kept.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.square(places - places[kept[-1]]).sum(axis=1))
    return np.unique(candidates[kept])


def _departures(known: Examples, standardised: bool = False) -> np.ndarray:
    """Of the targets from their means; 0 where one is unknown."""
    departures = np.nan_to_num(known.matrix - known.means)
    return departures / (departures.std(axis=0) + 1e-30) if standardised else departures


@dataclass(frozen=True)
class Posterior:
    """The normal equations of each set of outputs that are known at the same samples."""

    systems: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
    priors: dict[str, np.ndarray]  # each part's kernel between its own landmarks
    outputs: int

    @classmethod
    def of(cls, basis: np.ndarray, known: Examples, priors: dict[str, np.ndarray]) -> Posterior:
        given, departures, systems = np.isfinite(known.matrix).T, _departures(known), []
        for pattern in {row.tobytes(): row for row in given}.values():
            outputs, root = np.flatnonzero((given == pattern).all(axis=1)), np.sqrt(known.say * pattern)[:, None]
            weighted = basis * root
            systems.append((outputs, weighted.T @ weighted, weighted.T @ (departures[:, outputs] * root)))
        return cls(systems, priors, len(given))

    def coefficients(self, mixture: dict[str, float]) -> np.ndarray:
        from scipy.linalg import block_diag, cho_factor, cho_solve

        parts = [(prior + _JITTER * np.eye(len(prior))) / mixture[name] for name, prior in self.priors.items()]
        penalty = block_diag(*parts)
        solved = np.empty((len(penalty), self.outputs))
        for outputs, gram, moments in self.systems:
            solved[:, outputs] = cho_solve(cho_factor(gram + penalty, overwrite_a=True), moments)
        return solved

    def of_each_mixture(self) -> np.ndarray:
        return np.stack([self.coefficients(mixture) for mixture in _MIXTURES])


@dataclass(frozen=True)
class Tuning:
    mixture: int = 0
    gain: float = 1  # multiplies departures from the mean; below 1 where they did not hold in other blocks

    @classmethod
    def best(
        cls,
        trials: list[tuple[np.ndarray, np.ndarray]],
        held: Examples,
        estimates: Callable[[np.ndarray], np.ndarray],
        own_units: bool,
    ) -> tuple[Tuning, np.ndarray]:
        """With its raw outputs for the held-out samples."""
        if not trials:
            return cls(), np.empty(held.matrix.shape)
        means, departures = np.vstack([trial[0] for trial in trials]), np.hstack([trial[1] for trial in trials])
        blocks = np.unique(held.clusters, return_inverse=True)[1]
        scale = _departures(held).std(axis=0) + 1e-30 if own_units else 1

        def losses(mixture: int, gain: float) -> np.ndarray:
            errors = (estimates(means + gain * departures[mixture]) - held.matrix) / scale
            return np.bincount(blocks, np.nansum(np.square(errors), axis=1))

        leads = [losses(0, 1) - losses(mixture, 1) for mixture in range(len(_MIXTURES))]
        clear = [number for number, lead in enumerate(leads) if _is_clear(lead)]
        mixture = max(clear, key=lambda number: leads[number].sum(), default=0)
        gain = _gain(np.column_stack([losses(mixture, gain) for gain in _GAINS]))
        return cls(mixture, gain), means + gain * departures[mixture]

    def coefficients(self, posterior: Posterior) -> np.ndarray:
        return self.gain * posterior.coefficients(_MIXTURES[self.mixture])


def _is_clear(lead: np.ndarray) -> bool:
    return len(lead) >= _FEWEST_BLOCKS and bool(lead.sum() > _EVIDENCE * lead.std() * len(lead) ** 0.5)


def _gain(losses: np.ndarray) -> float:
    """The best gain, drawn towards 1 by as much as it varies when blocks are resampled. `losses` are (block, gain)."""
    count = len(losses)
    if count < _FEWEST_BLOCKS:
        return 1
    draws = np.random.default_rng(0).dirichlet(np.ones(count), 200)
    best = _GAINS[(draws @ losses).argmin(axis=1)]
    return float(1 + (best.mean() - 1) * _GAIN_DOUBT**2 / (_GAIN_DOUBT**2 + best.var() + 1 / count))


def favoured(shares: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """A factor for each class: larger for rarer ones, but not so large that one is chosen far more than expected."""
    favour = np.minimum((shares.max() / np.maximum(shares, 1e-9)) ** _POWER, _MOST_FAVOUR)
    for _ in range(40):
        chosen = np.bincount((held_out * favour).argmax(axis=1), minlength=len(shares))
        favour = np.where(chosen > _SLACK * held_out.sum(axis=0), np.maximum(favour * 0.95, 1), favour)
    return favour.astype(np.float32)
