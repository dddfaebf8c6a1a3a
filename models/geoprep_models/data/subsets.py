"""Which samples of a store take part."""

import numpy as np

from geoprep.splits.saved import samples_in
from geoprep.store.reader import Store


def at_most(count: int, most: int) -> np.ndarray:
    """The same random places among `count` each time, in order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def usable_samples(store: Store, modality: str) -> np.ndarray:
    """Which samples have this kind of input."""
    return store["has_photo"] if modality == "photo" else np.ones(len(store), bool)


def training_samples(store: Store) -> np.ndarray:
    """Of a further store: all of them, unless it has a split."""
    return samples_in(store, "train" if "split" in store else None)


def label_subset(labels: np.ndarray, share: float, draws: np.ndarray) -> np.ndarray:
    """The places of a share of each class's labels, at least one: those with the lowest draws."""
    classes = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    kept = [members[np.argsort(draws[members])[: max(1, round(share * len(members)))]] for members in classes]
    return np.sort(np.concatenate([np.empty(0, int), *kept]))
