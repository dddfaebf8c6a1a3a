"""Rows that sum up a table or give its units, and are no part of it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from geoprep.runtime.progress import log
from geoprep.tables.numbers import is_blank
from geoprep.tables.suffixes import EXCEL_SUFFIXES
from geoprep.tables.table import Table

_NUMBER = re.compile(r"[-+]?[.,]?\d")
_TOTAL = r"(?i)\s*((grand |sub-? ?)?totals?|all images)\s*:?\s*"
_LAST_ROW = re.compile(r"((grand |sub-? ?)?totals?|all images|sum|mean|average)\s*:?", re.IGNORECASE)


def total_rows(table: Table) -> np.ndarray:
    """Rows that begin with "Total" and have an empty cell; and last rows with such a word that no other row has."""
    totals = np.zeros(len(table), bool)
    if table.geometry is not None or not len(table) or not table.columns:
        return totals

    def cells_of(row: int) -> list[str]:
        return [str(cell).strip() for cell in table.frame.iloc[row].astype(object).fillna("")]

    first = table.frame.iloc[:, 0]
    if pd.api.types.is_string_dtype(first):
        for row in np.flatnonzero(first.str.fullmatch(_TOTAL, na=False)).tolist():
            totals[row] = "" in cells_of(row)
    for row in range(len(table) - 1, 0, -1):
        cells = cells_of(row)
        words = [place for place, cell in enumerate(cells) if _LAST_ROW.fullmatch(cell)]
        if not words or not (words[0] == 0 or "" in cells):
            break
        totals[row] |= (table.text(table.columns[words[0]]) == cells[words[0]]).sum() == 1
        if not totals[row]:
            break
    return totals


def _has_units_row(table: Table) -> bool:
    """Words such as `degrees_east` and `m` above numbers, as ERDDAP and data loggers write them, and nothing else."""
    if not (table.separator or table.part or table.name.lower().endswith(EXCEL_SUFFIXES)) or len(table) < 2:
        return False
    first, second = ([str(cell).strip() for cell in table.frame.iloc[row]] for row in (0, 1))
    filled = [(unit, below) for unit, below in zip(first, second, strict=True) if unit]
    worded = all(not _NUMBER.match(unit) and (unit == "-" or not is_blank(unit)) for unit, _ in filled)
    numbers = [bool(_NUMBER.match(below)) for _, below in filled if not is_blank(below)]
    return table.geometry is None and worded and len(numbers) > 1 and all(numbers)


def data_rows(table: Table) -> Table:
    if _has_units_row(table):
        table = replace(table, frame=table.frame.iloc[1:].reset_index(drop=True))
    totals = total_rows(table)
    if not totals.any():
        return table
    log.info("%s: left out its rows of totals (%d).", table.name, totals.sum())
    return replace(table, frame=table.frame[~totals].reset_index(drop=True))
