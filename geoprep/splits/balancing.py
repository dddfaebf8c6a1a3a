"""Deal whole units (blocks, lines, groups) into parts that each get their share of every class."""

import numpy as np


def class_counts(units: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Samples by (unit, class). Class -1, unlabelled, is the last column."""
    counts = np.zeros((units.max() + 1, classes.max() + 2))
    np.add.at(counts, (units, classes), 1)
    return counts


def deal(counts: np.ndarray, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The part of each unit: large units tend to go first, each to the part that it helps most."""
    labelled = counts[:, :-1] if counts[:, :-1].any() else counts
    totals = labelled.sum(axis=0)
    # Rare classes cannot be balanced anyway, so they count for less. The total counts as much as all classes.
    weights = np.append(np.minimum(totals / 30, 1), max(1.0, np.minimum(totals / 30, 1).sum()))
    fractions = np.column_stack([labelled / np.maximum(totals, 1), labelled.sum(axis=1) / totals.sum()])
    sizes = fractions @ weights
    parts, held = np.empty(len(counts), np.int8), np.zeros((len(shares), len(weights)))
    empty = sizes == 0
    for unit in np.argsort(-sizes * random.lognormal(0, 1, len(sizes)))[: (~empty).sum()]:
        # The change in a chi-squared distance from the shares; parts then fill at the same pace.
        change = (2 * held + fractions[unit]) @ (fractions[unit] * weights) / shares
        unused = held[:, -1] == 0
        parts[unit] = np.argmin(change * random.uniform(1, 1.001, len(shares)) * np.where(unused, 0.5, 1))
        held[parts[unit]] += fractions[unit]
    parts[empty] = deal_evenly(int(empty.sum()), shares, random)
    return parts


def deal_evenly(count: int, shares: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Parts for `count` interchangeable things, in a random order."""
    places = (random.permutation(count) + random.random()) / max(count, 1)
    return np.minimum(np.searchsorted(np.cumsum(shares), places), len(shares) - 1).astype(np.int8)


def imbalance(counts: np.ndarray, parts: np.ndarray, shares: np.ndarray) -> float:
    """How far the parts are from their shares of each class and of the total; 0 is perfect."""
    labelled = counts[:, :-1] if counts[:, :-1].any() else counts
    held = np.eye(len(shares))[parts].T @ labelled
    totals = held.sum(axis=0)
    by_class = shares @ np.abs(held / np.maximum(totals, 1) / shares[:, None] - 1)
    overall = np.abs(held.sum(axis=1) / totals.sum() / shares - 1) @ np.sqrt(shares) / np.sqrt(shares).sum()
    weights = np.minimum(totals / 30, 1)
    return float(by_class @ weights / weights.sum() + overall) / 2
