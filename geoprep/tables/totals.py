"""Rows that sum up a table, and are no part of it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from geoprep.runtime.progress import log
from geoprep.tables.table import Table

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
        for row in np.flatnonzero(first.str.fullmatch(_TOTAL, na=False)):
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


def without_totals(table: Table) -> Table:
    totals = total_rows(table)
    if not totals.any():
        return table
    log.info("%s: %d rows of totals were left out.", table.name, totals.sum())
    return replace(table, frame=table.frame[~totals].reset_index(drop=True))
