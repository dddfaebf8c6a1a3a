"""Columns that each hold one class's cover, as percentages, fractions or counts of points."""

import re
from dataclasses import dataclass

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.encoding import encode
from geoprep.labels.legend import UNLABELLED, Legend, name_key
from geoprep.labels.measurements import says_percent
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.table import Table, column_key

_TOTAL = re.compile(r"total|sum|points$")
_POINTS = re.compile(r"(total|num(ber)?(of)?|^no?(of)?)(points|pts)|^points(total|annotated|scored)?$")
_NEARLY_ALL = 0.95
_FEWEST_SUMS = 8  # different ones, before a column that is not called a total is taken for one


@dataclass(frozen=True)
class Cover:
    amounts: np.ndarray  # (row, class), with 0 for an empty cell
    gaps: np.ndarray  # (row, column), whether the cell is empty
    legend: Legend
    columns: list[str]  # those that were used
    notes: tuple[str, ...]
    ignores: bool  # whether the class map leaves a column out


def read_cover(table: Table, columns: list[str], class_map: ClassMap | None) -> Cover:
    """Columns of one class are added. One that is the sum of others is left out, since it would count them twice."""
    targets = class_map.targets if class_map else {}
    cells = {column: _amounts(table, column) for column in columns if targets.get(name_key(column)) != UNLABELLED}
    if not cells:
        raise GeoprepError(f"--classes ignores every column that was named in {table.name}: {listing(columns)}.")
    sums = _sums({column: np.nan_to_num(amounts) for column, amounts in cells.items()})
    used = [column for column in cells if column not in sums]
    if class_map:
        classes = encode(np.array(used, object), class_map, table.name)
        legend, indices = classes.legend, classes.legend.indices(classes.codes).tolist()
    else:
        names = {name_key(column): column for column in used}
        legend, indices = Legend.of(list(names.values())), [list(names).index(name_key(column)) for column in used]
    amounts = np.zeros((len(table), len(legend)))
    for column, index in zip(used, indices, strict=True):
        amounts[:, index] += np.nan_to_num(cells[column])
    notes = tuple(f"Column {column!r} is the sum of other columns, so it was left out." for column in sums)
    gaps = np.isnan([cells[column] for column in used]).T
    return Cover(amounts, gaps, legend, used, notes, len(cells) < len(columns))


def _amounts(table: Table, column: str) -> np.ndarray:
    amounts = table.numbers(column)
    if (wrong := (amounts < 0) | np.isinf(amounts)).any():
        raise GeoprepError(
            f"{table.name}: column {column!r} has {amounts[wrong][0]:g} in data row {wrong.argmax() + 1}, which cannot "
            "be cover. Leave the cell empty if it is unknown."
        )
    return amounts


def _sums(cells: dict[str, np.ndarray]) -> list[str]:
    """From the smallest column up, so that a subtotal is gone before the total that holds it is tried."""
    parts: list[str] = []
    sums: list[str] = []
    for column in sorted(cells, key=lambda column: cells[column].sum()):
        (sums if _adds_up(column, cells[column], [cells[part] for part in parts]) else parts).append(column)
    return sums


def _adds_up(column: str, total: np.ndarray, others: list[np.ndarray]) -> bool:
    smaller = [other for other in others if other.any() and (other <= total * 1.001).mean() >= _NEARLY_ALL]
    if len(smaller) < 2:
        return False
    parts, filled = np.column_stack(smaller), total > 0
    if not _TOTAL.search(column_key(column)) and len(np.unique(parts[filled], axis=0)) < _FEWEST_SUMS:
        return False
    fitted = np.linalg.lstsq(parts, total)[0] > 0.5
    return any(
        chosen.sum() > 1 and np.isclose(parts @ chosen, total, rtol=0.02)[filled].mean() >= _NEARLY_ALL
        for chosen in (np.ones(len(smaller)), fitted)
    )


def refuse_totals(table: Table, cover: Cover, option: str, named_only: bool = False) -> None:
    """A column that is the largest in every row, of classes that are not all among the others."""
    amounts = cover.amounts
    if amounts.shape[1] < 2 or not (always_largest := (amounts == amounts.max(axis=1)[:, None]).all(axis=0)).any():
        return
    name = cover.legend.names[always_largest.argmax()]
    mixed = amounts.shape[1] > 2 and len(amounts) >= 20 and (amounts > 0).sum(axis=1).mean() > 1.5
    if re.search(r"^(total|sum)$|(total|sum|points)$", column_key(name)) or (mixed and not named_only):
        raise GeoprepError(
            f"{table.name}: {name!r} is the largest in every row, so it looks like a total. Leave it out of "
            f"{option}, or give it an empty target in --classes."
        )


def whole_of(table: Table, cover: Cover) -> np.ndarray | float | None:
    """What all the ground amounts to: 100, 1, or each row's number of points. None for counts without their total."""
    totals = cover.amounts.sum(axis=1)
    if any(says_percent(table, column) for column in cover.columns):
        return 1 if totals.max() <= 1.02 and not _has_percent_signs(table, cover.columns) else 100
    if whole := _whole_with_neighbours(table, cover.columns, totals):
        return whole
    if (cover.amounts % 1).any():
        return next((whole for whole in (1, 100) if (totals <= 1.02 * whole).mean() >= _NEARLY_ALL), None)
    for column in (column for column in table.columns if _POINTS.search(column_key(column))):
        if table.is_numeric(column) and not (table.numbers(column) < totals).any():
            return np.fmax(table.numbers(column), totals)
    called_cover = all("cover" in column.casefold() for column in cover.columns)
    return 100 if called_cover and totals.max() <= 100 else None


def _has_percent_signs(table: Table, columns: list[str]) -> bool:
    return any(np.strings.endswith(table.text(column), "%").any() for column in columns)


def _whole_with_neighbours(table: Table, columns: list[str], totals: np.ndarray) -> int | None:
    """100 or 1, if the columns add up to it in most rows, alone or with an unbroken run of the columns around them."""
    rows = np.flatnonzero(totals > 0)[:1000]
    wholes = (100, 1) if len(rows) else ()

    def whole_in(sums: np.ndarray) -> int | None:
        return next((whole for whole in wholes if np.isclose(sums, whole, rtol=0.02).mean() > 0.75), None)

    if (whole := whole_in(totals[rows])) or not wholes:
        return whole
    head = Table(table.name, table.frame.iloc[rows], separator=table.separator)
    running = np.cumsum([np.zeros(len(rows)), *(_addend(head, column) for column in table.columns)], axis=0)
    places = [table.columns.index(column) for column in columns]
    runs = (
        running[end] - start for start in running[: min(places) + 1] for end in range(max(places) + 1, len(running))
    )
    return next(filter(None, map(whole_in, runs)), None)


def _addend(table: Table, column: str) -> np.ndarray:
    """A column that cannot be cover counts as far too much, so that no run with it adds up."""
    try:
        return np.minimum(np.nan_to_num(_amounts(table, column)), 1000)
    except GeoprepError:
        return np.full(len(table), 1000.0)
