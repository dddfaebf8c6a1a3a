"""Folds within the training labels, on which a head makes its choices and is calibrated."""

import numpy as np

from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep_models.data.subsets import at_most

type Folds = list[tuple[np.ndarray, np.ndarray]]  # places to fit on, and places to hold out

MOST_HELD_OUT = 4000


def inner_folds(clusters: np.ndarray, count: int = 3) -> Folds:
    """They never share a cluster, unless there is only one."""
    from sklearn.model_selection import GroupKFold

    if len(clusters) < 3:
        return []
    groups = clusters if len(np.unique(clusters)) > 1 else np.arange(len(clusters))
    return list(GroupKFold(min(count, len(np.unique(groups)))).split(groups, groups=groups))


def buffered_folds(store: Store, known: np.ndarray, clusters: np.ndarray, count: int) -> Folds:
    """Of places in `known`, kept apart as the test set is."""
    some = at_most(len(known), MOST_HELD_OUT)
    folds = [(some[fitting], some[held]) for fitting, held in inner_folds(clusters[some], count)]
    if "x" not in store:
        return folds
    layout = Layout.of(store).subset(known)
    apart = [(fitting[~layout.subset(fitting).touches(layout.places[held])], held) for fitting, held in folds]
    usable = [(fitting, held) for fitting, held in apart if len(fitting) > 2]
    return usable or folds  # one tight cluster allows no buffer


def held_out(folds: Folds) -> np.ndarray:
    """The held-out places, fold after fold."""
    return np.concatenate([np.empty(0, int), *(held for _, held in folds)])
