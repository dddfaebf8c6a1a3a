"""The columns of `--value` and `--cover` as continuous targets."""

from collections.abc import Sequence

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.columns import class_names, label_columns
from geoprep.labels.cover import Cover, read_cover, refuse_totals, whole_of
from geoprep.labels.encoding import encode
from geoprep.labels.legend import name_key
from geoprep.labels.values import REST, Values
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.table import Table

_FILL_VALUES = (-999, -9999, -99999, -32767, -32768)
_ROUNDING = 0.05  # of the whole: so much may be missing without being a share of its own


def read_values(table: Table, wanted: Sequence[str]) -> Values:
    """Numbers as they are. A usual mark for no data, such as -9999, is unknown if it lies far from the others."""
    columns = label_columns(table, wanted)
    amounts, notes = np.column_stack([table.numbers(column) for column in columns]), []
    for column, numbers in zip(columns, amounts.T, strict=True):
        if (np.abs(numbers) > np.finfo(np.float32).max).any():
            raise GeoprepError(f"{table.name}: column {column!r} has infinite values. Leave those cells empty.")
        lowest = np.nanmin(numbers[~np.isin(numbers, _FILL_VALUES)], initial=0)
        if (marks := np.isin(numbers, _FILL_VALUES) & (numbers < 2 * lowest)).any():
            notes.append(f"In column {column!r}, {numbers[marks][0]:g} was read as unknown ({marks.sum():,} rows).")
            numbers[marks] = np.nan
    return Values(tuple(columns), amounts, notes=tuple(notes))


def names_points(table: Table, wanted: Sequence[str], class_map: ClassMap | None, lists_points: bool) -> bool:
    """Whether `--cover` is one column with the class of a point in each row, in words or in codes."""
    column, *others = label_columns(table, wanted)
    worded = not table.is_numeric(column) and (class_names(table, column, None) != "").any()
    return not others and bool(lists_points or worded or (class_map and name_key(column) not in class_map.targets))


def read_point_classes(table: Table, wanted: Sequence[str], class_map: ClassMap | None) -> Values:
    """Each row counts one point for its class."""
    (column,) = label_columns(table, wanted)
    labels = encode(class_names(table, column, class_map), class_map, f"{table.name}, column {column!r},")
    counts = np.eye(len(labels.legend) + 1, len(labels.legend), dtype=np.float32)
    counts[-1] = np.nan
    return Values(labels.legend.names, counts[labels.legend.indices(labels.codes)], shares=True)


def read_shares(table: Table, wanted: Sequence[str], class_map: ClassMap | None) -> Values:
    """Columns of cover. Where they are known to leave ground out, that is one more share."""
    cover = read_cover(table, label_columns(table, wanted), class_map)
    refuse_totals(table, cover, "--cover", named_only=True)
    amounts, totals = cover.amounts.copy(), cover.amounts.sum(axis=1)
    whole = None if cover.ignores else whole_of(table, cover)
    if whole is None:
        _require_several(table, cover)
        amounts[totals == 0] = np.nan
        return Values(cover.legend.names, amounts, True, cover.notes)
    filled, rest = ~cover.gaps.all(axis=1), np.maximum(whole - totals, 0)
    short = rest > _ROUNDING * whole
    if amounts.shape[1] == 1 and (totals > (1 + _ROUNDING) * whole).any():
        raise GeoprepError(f"{table.name}: {cover.columns[0]!r} goes up to {totals.max():g}%. Give it to --value.")
    if amounts.shape[1] > 1 and not _leaves_ground_out(totals, whole, cover.gaps):
        amounts[(totals == 0) | (short & cover.gaps.any(axis=1))] = np.nan
        return Values(cover.legend.names, amounts, True, cover.notes)
    if REST in map(name_key, cover.legend.names):
        raise GeoprepError(f"{table.name}: the cover does not add up, though it has a column {REST!r}. Name them all.")
    amounts = np.where(filled[:, None], np.column_stack([amounts, rest]), np.nan)
    note = f"The share {REST!r} is the ground that the columns of --cover leave out."
    return Values((*cover.legend.names, REST), amounts, True, (*cover.notes, note))


def _leaves_ground_out(totals: np.ndarray, whole: np.ndarray | float, gaps: np.ndarray) -> bool:
    """More than rounding and a few unscored or half-filled rows would."""
    held = totals / np.maximum(whole, 1e-9)
    scored = (totals > 0) & ~gaps.any(axis=1)
    held = held[scored] if 2 * scored.sum() > len(totals) else held[totals > 0]
    return bool(len(held) and np.minimum(held, 1).mean() < 1 - _ROUNDING and (held < 1 - _ROUNDING).mean() > 0.1)


def _require_several(table: Table, cover: Cover) -> None:
    if len(cover.legend) < 2 and not cover.gaps.all():
        raise GeoprepError(
            f"{table.name}: nothing shows what {listing(cover.columns)} is a share of. Give --cover the other classes' "
            "columns too; or put % in its header if it is percent cover; or give it to --value."
        )
