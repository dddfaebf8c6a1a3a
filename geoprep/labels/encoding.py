"""Class names as codes, and the commonest class of several rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import UNLABELLED, Legend, name_key
from geoprep.runtime.errors import GeoprepError

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # int16
    legend: Legend
    tied: np.ndarray  # which were chosen from classes with equal cover or equally many points
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, codes: np.ndarray, legend: Legend) -> Labels:
        return cls(codes, legend, np.zeros(len(codes), bool))

    @classmethod
    def none(cls, count: int) -> Labels:
        return cls.of(np.full(count, UNLABELLED, np.int16), Legend())

    @classmethod
    def of_largest(cls, amounts: np.ndarray, legend: Legend) -> Labels:
        """From (row, class). The first class wins a tie."""
        if not len(legend):
            return cls.none(len(amounts))
        codes, largest = np.array(legend.values, np.int16)[amounts.argmax(axis=1)], amounts.max(axis=1)
        tied = (np.isclose(amounts, largest[:, None]).sum(axis=1) > 1) & (largest > 0)
        return cls(np.where(largest > 0, codes, np.int16(UNLABELLED)), legend, tied)

    @classmethod
    def concatenated(cls, parts: Sequence[Labels]) -> Labels:
        """Classes are matched by name."""
        tied = np.concatenate([part.tied for part in parts])
        remarks = tuple(dict.fromkeys(remark for part in parts for remark in part.remarks))
        if len({part.legend for part in parts if len(part.legend)}) <= 1:
            legend = max((part.legend for part in parts), key=len)
            return cls(np.concatenate([part.codes for part in parts]), legend, tied, remarks)
        names = [np.array([*part.legend.names, ""], object)[part.legend.indices(part.codes)] for part in parts]
        return replace(encode(np.concatenate(names), None, "The tables"), tied=tied, remarks=remarks)

    def take(self, rows: np.ndarray) -> Labels:
        return replace(self, codes=self.codes[rows], tied=self.tied[rows])

    def pooled(self, owners: np.ndarray, count: int) -> Labels:
        """The commonest class among the rows of each of `count` owners."""
        votes = np.zeros((count, len(self.legend) + 1), np.int32)
        np.add.at(votes, (owners, self.legend.indices(self.codes)), 1)
        voted = Labels.of_largest(votes[:, :-1], self.legend)
        all_tied = np.bincount(owners, ~self.tied, count) < np.minimum(np.bincount(owners, minlength=count), 1)
        return replace(voted, tied=voted.tied | all_tied, remarks=self.remarks)

    @property
    def notes(self) -> tuple[str, ...]:
        ties = self.tied.sum()
        tie = f"{ties:,} labels are ties for the most points or cover; the first of the tied classes was taken."
        return (*self.remarks, tie) if ties else self.remarks


def encode(names: np.ndarray, class_map: ClassMap | None, source: str) -> Labels:
    """Spellings that differ only in case or spacing are one class. Whole numbers keep their value as the code."""
    if not class_map and not (names != "").any():
        return Labels.none(len(names))
    import pandas as pd  # slow to load

    rows, spellings = pd.factorize(names.astype(object))
    counts = np.bincount(rows, minlength=len(spellings))
    keys = [name_key(spelling) for spelling in spellings]
    if class_map:
        targets, legend = {"": UNLABELLED, **class_map.targets}, class_map.legend
        missing = {spellings[i]: int(counts[i]) for i, key in enumerate(keys) if key not in targets}
        if missing:
            raise class_map.missing_error(source, missing, "rows")
    else:
        usual = {keys[i]: " ".join(spellings[i].split()) for i in np.argsort(counts, kind="stable") if keys[i]}
        if len(usual) > MOST_CLASSES:
            raise GeoprepError(f"{source} has {len(usual):,} different values; the limit is {MOST_CLASSES} classes.")
        if all(re.fullmatch(r"\d{1,4}|-1", key) for key in usual):
            values = sorted(int(key) for key in usual if key != "-1")
            legend = Legend.of([str(value) for value in values], values)
        else:
            legend = Legend.of([usual[key] for key in sorted(usual)])
        targets = dict(zip(map(name_key, legend.names), legend.values, strict=True))
    return Labels.of(np.array([targets.get(key, UNLABELLED) for key in keys], np.int16)[rows], legend)
