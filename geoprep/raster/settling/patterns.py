"""Whether the values of a band look like a surface or like class codes."""

from typing import Literal

import numpy as np

# "few" is up to four whole numbers: classes, unless they were given as a DEM. "unclear" is a few terraces.
type Pattern = Literal["surface", "classes", "constant", "few", "unclear"]
_MOST_CELLS = 1 << 16  # of each page


def pattern_of(pages: list[np.ndarray], in_bytes: bool) -> Pattern:
    """`pages` are (row, column) with NaN for no data."""
    pages = [_densest_part(page) for page in pages]
    values = np.concatenate([np.empty(0, np.float32), *(page[~np.isnan(page)] for page in pages)])
    if (values != np.rint(values)).any():
        return "surface"
    levels = np.unique(values)
    if len(levels) <= 1:
        return "constant"
    if np.median(levels) < 0 and np.median(values) < -1:
        return "surface"
    if len(levels) <= 4:
        return "few"
    ranks = [np.where(np.isnan(page), np.nan, np.searchsorted(levels, page)) for page in pages]
    steps = [[np.abs(np.diff(page)) for page in lines] for lines in (ranks, [page.T for page in ranks])]
    changes = np.concatenate([step[step > 0] for direction in steps for step in direction])
    if not len(changes):
        return "unclear"
    if max(map(_restlessness, steps)) > 0.6:
        # Neighbouring heights differ by little of their range; neighbouring codes differ by anything.
        return "surface" if changes.mean() < 0.2 * len(levels) or len(levels) > 32 else "classes"
    return _of_patches(levels, changes, in_bytes)


def _of_patches(levels: np.ndarray, changes: np.ndarray, in_bytes: bool) -> Pattern:
    """Level ground in whole metres forms terraces, each one level from the next. Classes meet in any order."""
    terraced = np.mean(changes <= max(1, 0.05 * len(levels)))
    gaps = np.diff(levels)
    evenly_spaced = len(levels) >= 64 or np.mean(gaps == gaps.min()) >= 0.7
    if not evenly_spaced or terraced < (0.97 if in_bytes else 0.75):
        return "classes"
    return "surface" if terraced >= 0.97 and len(levels) >= (64 if in_bytes else 12) else "unclear"


def _restlessness(steps: list[np.ndarray]) -> float:
    """How often a change between neighbours is followed at once by another."""
    changes = sum(np.count_nonzero((step[:, :-1] > 0) & (step[:, 1:] >= 0)) for step in steps)
    return float(sum(np.count_nonzero((step[:, :-1] > 0) & (step[:, 1:] > 0)) for step in steps) / max(changes, 1))


def _densest_part(page: np.ndarray) -> np.ndarray:
    parts = np.array_split(page, -(-page.size // _MOST_CELLS), axis=int(page.shape[1] > page.shape[0]))
    return max(parts, key=lambda part: np.count_nonzero(np.abs(np.diff(part)) > 0))
