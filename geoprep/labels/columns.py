"""Labels from a table: one column of names, or the largest of several cover columns."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.cover import read_cover, refuse_totals
from geoprep.labels.encoding import Labels, encode
from geoprep.labels.legend import NO_CODE, name_key
from geoprep.labels.measurements import measurement_sign
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.table import Table

LABEL_COLUMNS = ("label.name", "label", "class", "label_code")


def read_labels(table: Table, wanted: Sequence[str], class_map: ClassMap | None) -> Labels:
    """One label a row. `wanted` names one column of classes, or several of cover (`*` matches any text)."""
    columns = label_columns(table, wanted)
    if not columns:
        if class_map:
            raise GeoprepError(f"--classes needs --label, to say which column of {table.name} holds the classes.")
        return Labels.none(len(table))
    if len(columns) > 1:
        return _dominant(table, columns, class_map)
    if class_map is None and (sign := measurement_sign(table, columns[0])):
        raise GeoprepError(
            f"{table.name}: column {columns[0]!r} holds measurements, not classes ({sign}). Give it to --cover if "
            "it is percent cover, or else to --value. For the class with the largest cover, give --label all the "
            "cover columns. If these are class codes, list them in --classes."
        )
    return encode(class_names(table, columns[0], class_map), class_map, f"{table.name}, column {columns[0]!r},")


def label_columns(table: Table, wanted: Sequence[str]) -> list[str]:
    """Those of the wanted columns that this table has; if none are wanted, the one with a usual name."""
    if not wanted:
        return [usual] if (usual := table.find(*LABEL_COLUMNS)) else []
    return list(dict.fromkeys(column for name in _listed([table], wanted) for column in _matching(table, name)))


def require_columns(tables: Sequence[Table], wanted: Sequence[str]) -> None:
    """Tables may name their columns differently, but each table needs one of the names, and each name a table."""
    names = _listed(tables, wanted)
    absent = [(tables[0], name) for name in names if not any(_matching(table, name) for table in tables)]
    absent += [(table, names[0]) for table in tables if names and not label_columns(table, names)]
    for table, name in absent[:1]:
        hint = " Repeat the option to name each table's own column." if len(tables) > 1 else ""
        raise GeoprepError(f"{table.name} has no column {name!r}. Its columns are: {listing(table.columns)}.{hint}")


def class_names(table: Table, column: str, class_map: ClassMap | None) -> np.ndarray:
    """A column's text, with marks such as `n/a` left empty unless the class map lists them.

    Among words, `NA` can be a class. It is a gap if the table writes gaps in its numbers so.
    """
    names = table.text(column)
    keys = {spelling: name_key(spelling) for spelling in pd.unique(names.astype(object)) if spelling}
    marks = set(NO_CODE) - set(class_map.targets if class_map else ())
    worded = any(key not in NO_CODE and not re.fullmatch(r"-?\d+", key) for key in keys.values())
    if worded and "na" in keys.values() and not _has_na_among_numbers(table):
        marks -= {"na"}
    for spelling in (spelling for spelling, key in keys.items() if key in marks):
        names[names == spelling] = ""
    return names


def _has_na_among_numbers(table: Table) -> bool:
    return any((table.text(column) == "NA").any() and table.is_numeric(column) for column in table.columns)


def _listed(tables: Sequence[Table], wanted: Sequence[str]) -> list[str]:
    """`a,b` is two names, unless a column is called so."""
    names = []
    for name in wanted:
        whole = any(_matching(table, name) for table in tables)
        names += [name] if whole else [part.strip() for part in name.split(",")]
    return names


def _matching(table: Table, name: str) -> list[str]:
    if "*" in name and name not in table.columns:
        pattern = name.casefold().replace("[", "[[]")
        return [column for column in table.columns if fnmatch.fnmatchcase(column.casefold(), pattern)]
    return [found] if (found := table.find(name)) else []


def _dominant(table: Table, columns: list[str], class_map: ClassMap | None) -> Labels:
    cover = read_cover(table, columns, class_map)
    refuse_totals(table, cover, "--label")
    amounts, legend = cover.amounts, cover.legend
    if class_map is None:
        classes = encode(np.array(legend.names, object), None, table.name)
        amounts, legend = amounts[:, np.argsort(classes.codes)], classes.legend
    return replace(Labels.of_largest(amounts, legend), remarks=cover.notes)
