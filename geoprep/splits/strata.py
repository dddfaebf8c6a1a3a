"""Groups of like labels, which splits deal out evenly."""

import numpy as np

from geoprep.store.reader import Store

_QUANTILES = (0.25, 0.5, 0.75)


def strata_of(store: Store) -> np.ndarray:
    """Each sample's class index, its largest share, or the quartile of its first value; -1 where it has no label."""
    if not store.header.values:
        return store.header.classes.indices(store["label"])
    values, labelled = store["values"], store.labelled()
    if store.header.shares:
        return np.where(labelled, np.nan_to_num(values).argmax(axis=1), -1)
    first = values[:, np.isfinite(values).any(axis=0).argmax()]
    edges = np.quantile(first[np.isfinite(first)], _QUANTILES) if labelled.any() else ()
    return np.where(labelled, np.searchsorted(edges, first), -1)
