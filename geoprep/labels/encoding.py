"""Labels from one column of names, or from the largest of several cover columns."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import UNLABELLED, Legend, name_key
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.progress import log
from geoprep.tables.table import Table

MOST_CLASSES = 1000
_LABEL_COLUMNS = ("label.name", "label", "class")


@dataclass(frozen=True)
class Labels:
    codes: np.ndarray  # int16
    legend: Legend

    @classmethod
    def none(cls, count: int) -> Labels:
        return cls(np.full(count, UNLABELLED, np.int16), Legend())


def read_labels(table: Table, wanted: Sequence[str], class_map: ClassMap | None) -> Labels:
    """One label a row. `wanted` names one column of classes, or several of cover (`*` matches any text)."""
    columns = list(dict.fromkeys(column for name in wanted for column in _matching(table, name)))
    columns = columns or [column for column in [table.find(*_LABEL_COLUMNS)] if column]
    if not columns:
        if class_map:
            raise GeoprepError("--classes needs --label, to say which column holds the classes.")
        return Labels.none(len(table))
    if len(columns) == 1:
        return encode(table.text(columns[0]), class_map, f"{table.name}, column {columns[0]!r},")
    return _dominant(table, columns, class_map)


def encode(names: np.ndarray, class_map: ClassMap | None, source: str) -> Labels:
    """Spellings that differ only in case or spacing are one class. Whole numbers keep their value as the code."""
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
    return Labels(np.array([targets.get(key, UNLABELLED) for key in keys], np.int16)[rows], legend)


def majority(labels: Labels, owners: np.ndarray, count: int) -> Labels:
    """The commonest class among the rows of each owner; the first class wins a tie."""
    votes = np.zeros((count, len(labels.legend) + 1), np.int32)
    np.add.at(votes, (owners, labels.legend.indices(labels.codes)), 1)
    return _largest(votes[:, :-1], labels.legend)


def concatenated(parts: list[Labels]) -> Labels:
    """Classes are matched by name."""
    if all(part.legend == parts[0].legend for part in parts):
        return Labels(np.concatenate([part.codes for part in parts]), parts[0].legend)
    names = [np.array([*part.legend.names, ""], object)[part.legend.indices(part.codes)] for part in parts]
    return encode(np.concatenate(names), None, "The tables")


def _matching(table: Table, name: str) -> list[str]:
    if "*" in name and name not in table.columns:
        pattern = name.casefold().replace("[", "[[]")
        matches = [column for column in table.columns if fnmatch.fnmatchcase(column.casefold(), pattern)]
        if not matches:
            raise GeoprepError(f"{table.name} has no column like {name!r}. Its columns are: {listing(table.columns)}.")
        return matches
    if "," in name and table.find(name) is None:
        return [table.column(part.strip()) for part in name.split(",")]
    return [table.column(name)]


def _dominant(table: Table, columns: list[str], class_map: ClassMap | None) -> Labels:
    """Columns of one class are added before the largest is taken."""
    classes = encode(np.array(columns, object), class_map, table.name)
    cover = np.zeros((len(table), len(classes.legend)))
    for column, index in zip(columns, classes.legend.indices(classes.codes), strict=True):
        if index != UNLABELLED:
            cover[:, index] += np.nan_to_num(table.numbers(column))
    if cover.shape[1] > 2 and (cover > 0).sum(axis=1).mean() > 1.5:
        _refuse_totals(table, cover, classes.legend)
    ties = ((cover == cover.max(axis=1, keepdims=True)) & (cover > 0)).sum(axis=1) > 1
    if ties.any():
        log.info("%d rows have a tie for the largest cover; the first class in the legend was taken.", ties.sum())
    return _largest(cover, classes.legend)


def _refuse_totals(table: Table, cover: np.ndarray, legend: Legend) -> None:
    always_largest = (cover == cover.max(axis=1, keepdims=True)).all(axis=0)
    if always_largest.any() and len(cover) >= 20:
        raise GeoprepError(
            f"{table.name}: {legend.names[always_largest.argmax()]!r} is the largest in every row, so it looks like a "
            "total. Leave it out of --label, or give it an empty target in --classes."
        )


def _largest(amounts: np.ndarray, legend: Legend) -> Labels:
    if not len(legend):
        return Labels.none(len(amounts))
    codes = np.array(legend.values, np.int16)[amounts.argmax(axis=1)]
    return Labels(np.where(amounts.max(axis=1) > 0, codes, np.int16(UNLABELLED)), legend)
