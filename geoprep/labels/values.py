"""Continuous targets: measured values, or the shares of the ground that classes cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geoprep.labels.legend import name_key

REST = "rest"  # the share of what no named column holds


@dataclass(frozen=True)
class Values:
    names: tuple[str, ...]
    amounts: np.ndarray  # (row, name), NaN where unknown. Cover stays in its own units, so that counts can be added.
    shares: bool = False
    notes: tuple[str, ...] = ()

    @classmethod
    def concatenated(cls, parts: Sequence[Values]) -> Values:
        """Matched by name. What a part lacks covers nothing there, or was not measured."""
        spellings: dict[str, str] = {}
        for name in (name for part in parts for name in part.names):
            spellings.setdefault(name_key(name), name)
        names = tuple(sorted(spellings.values(), key=lambda name: name == REST))
        notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
        return cls(names, np.concatenate([part._widened(names) for part in parts]), parts[0].shares, notes)

    def _widened(self, names: Sequence[str]) -> np.ndarray:
        keys = [name_key(name) for name in names]
        amounts = np.full((len(self.amounts), len(names)), np.nan, self.amounts.dtype)
        if self.shares:
            amounts[np.isfinite(self.amounts).any(axis=1)] = 0
        amounts[:, [keys.index(name_key(name)) for name in self.names]] = self.amounts
        return amounts

    def take(self, rows: np.ndarray) -> Values:
        """Row -1 is unknown."""
        return replace(self, amounts=np.where(rows[:, None] < 0, np.nan, self.amounts[rows]))

    def pooled(self, owners: np.ndarray, count: int) -> Values:
        """The mean of what is known in the rows of each of `count` owners."""
        means = np.full((count, len(self.names)), np.nan)
        for column, mean in zip(self.amounts.T, means.T, strict=True):
            known = np.isfinite(column)
            sums, rows = (np.bincount(owners[known], weights, count) for weights in (column[known], None))
            np.divide(sums, rows, out=mean, where=rows > 0)
        return replace(self, amounts=means)

    def stored(self) -> np.ndarray:
        """float32 (row, name). Shares sum to 1, or are all unknown."""
        if not self.shares:
            return self.amounts.astype(np.float32)
        totals = self.amounts.sum(axis=1, keepdims=True)
        return (self.amounts / np.where(totals > 0, totals, np.nan)).astype(np.float32)


def describe_values(names: Sequence[str], values: np.ndarray) -> dict[str, dict[str, float | None]]:
    """For each name, how many samples have it, and its least, mean and greatest value."""
    facts: dict[str, dict[str, float | None]] = {}
    for name, column in zip(names, values.T, strict=True):
        known = column[np.isfinite(column)].astype(float)
        figures = [float(getattr(known, figure)()) if len(known) else None for figure in ("min", "mean", "max")]
        facts[name] = {"count": len(known), **dict(zip(("min", "mean", "max"), figures, strict=True))}
    return facts
