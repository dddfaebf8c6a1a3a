"""How far tested samples lie from training labels, beside how far the map's cells do; and folds that match the two."""

from collections.abc import Sequence

import numpy as np

from geoprep.splits.layout import Layout
from geoprep.store.reader import Store

_MAP_PLACES, _MOST_LABELS, _CLUSTERINGS = 400, 3000, 24
_LEAST_TRAINING_SHARE = 0.4  # of the other folds' labels must outlast the buffer


def map_places(store: Store) -> np.ndarray:
    """Random places of the map, in the metres of `Layout`: as recorded, else the random samples, else in their box."""
    header, places = store.header, Layout.of(store).places
    if header.map_places:
        x, y = np.array(header.map_places).T
        return Layout.at(header, x, y, np.zeros(len(x), bool)).places
    scattered = places[store["row"] < 0] if "row" in store else places
    if len(scattered) >= _MAP_PLACES / 4:
        return scattered
    return np.random.default_rng(0).uniform(places.min(axis=0), places.max(axis=0), (_MAP_PLACES, 2))


def _to_nearest(places: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from scipy.spatial import cKDTree

    return cKDTree(labels, balanced_tree=False).query(places)[0]


def distance_profile(store: Store, folds: Sequence[tuple[np.ndarray, np.ndarray]]) -> dict[str, list[float]]:
    """Percentiles of both distances. Each fold is its training labels and its tested samples."""
    places, folds = Layout.of(store).places, [fold for fold in folds if len(fold[0])]
    tested = np.concatenate([_to_nearest(places[asked], places[known]) for known, asked in folds])
    mapped = _to_nearest(map_places(store), places[np.concatenate([known for known, _ in folds])])
    return {
        name: np.percentile(each, range(101)).round(2).tolist() for name, each in (("test", tested), ("map", mapped))
    }


def matched_folds(store: Store, layout: Layout, folds: int, random: np.random.Generator) -> np.ndarray:
    """kNNDM (Linnenbrink et al., 2024), judged after the buffer. Each sample joins its nearest cluster's fold."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial import cKDTree
    from scipy.stats import wasserstein_distance

    labelled = np.flatnonzero(layout.labelled) if layout.labelled.any() else np.arange(len(layout))
    wanted = _to_nearest(map_places(store), layout.places[labelled])
    some = layout.subset(random.permutation(labelled)[:_MOST_LABELS])
    if len(some) <= folds:
        return np.arange(len(layout)) % folds
    tree, centred = linkage(some.places, "ward"), some.places - some.places.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]

    def misfit(fold: np.ndarray) -> tuple[float, float]:
        """By how much the worst fold falls short of training labels, and then the Wasserstein distance."""
        distances, shortfall = [], 0.0
        for tested in (fold == number for number in range(folds)):
            training = ~some.touches(some.places[tested])
            if not tested.any() or not training.any():
                return np.inf, np.inf
            shortfall = max(
                shortfall, _LEAST_TRAINING_SHARE - training.sum() / (~tested).sum(), tested.mean() - 2.5 / folds
            )
            distances.append(_to_nearest(some.places[tested], some.places[training]))
        return shortfall, wasserstein_distance(np.concatenate(distances), wanted)

    counts = np.unique(np.geomspace(folds, len(some), _CLUSTERINGS).round())
    candidates = [_merged(fcluster(tree, count, "maxclust") - 1, along, folds) for count in counts]
    return min(candidates, key=misfit)[cKDTree(some.places).query(layout.places)[1]]


def _merged(clusters: np.ndarray, along: np.ndarray, folds: int) -> np.ndarray:
    """Going along the survey, each cluster joins the smallest fold so far."""
    sizes, totals = np.bincount(clusters), np.zeros(folds)
    fold = np.empty(len(sizes), np.int8)
    for cluster in np.argsort(np.bincount(clusters, along) / sizes):
        fold[cluster] = totals.argmin()
        totals[fold[cluster]] += sizes[cluster]
    return fold[clusters]
