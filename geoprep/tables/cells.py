"""Delimited text and spreadsheets: finding the separator, the sheets and the header row."""

import csv
import io
import itertools
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.table import Table, column_key, header_keys, named_part

_HEAD_LINES = 200


def read_delimited(name: str, text: str, expected: set[str]) -> Table:
    lines = list(itertools.islice(io.StringIO(text[:2_000_000]), _HEAD_LINES))
    candidates = {
        separator: [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        for separator in "\t;|, "
    }
    separator = max(candidates, key=lambda separator: _fit(candidates[separator], expected, separator))
    head = candidates[separator]
    start = _header_row(name, head, expected)
    body = text[sum(map(len, lines[: start + 1])) :]
    width = max(len(row) for row in head[start:])
    cells = pd.read_csv(
        io.BytesIO(b"\n" + body.encode()),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(width),
        index_col=False,
        dtype=str,
        na_filter=False,
        skipinitialspace=True,
    )
    header = [cell for cell in head[start] if cell] if separator == " " else head[start]
    if "'" in text:
        header, cells = _without_apostrophes(pd.Series(header)).tolist(), cells.apply(_without_apostrophes)
    if all(f'"{name}"' in lines[start] for name in header) and '"NA"' not in text and '"' in body:
        cells = cells.mask(cells == "NA", "")  # R quotes all text, and so a bare NA is a gap
    return _with_header(name, header, cells, separator)


def read_sheets(name: str, path: Path, expected: set[str], part: str | None) -> list[Table]:
    """The sheet called `part`; else those that have an expected column; else the first that is not empty."""
    book = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False)
    heads = {sheet: cells.head(_HEAD_LINES).fillna("").to_numpy().tolist() for sheet, cells in book.items()}
    known = [sheet for sheet, head in heads.items() if any(_known_cells(row, expected) for row in head)]
    chosen = [named_part(name, part, list(book))] if part else known or [sheet for sheet in book if heads[sheet]][:1]
    tables = []
    for sheet in chosen or list(book)[:1]:
        title = f"{name}:{sheet}" if len(book) > 1 else name
        start = _header_row(title, heads[sheet], expected)
        table = _with_header(title, heads[sheet][start], book[sheet].iloc[start + 1 :], "")
        tables.append(replace(table, part=sheet if len(book) > 1 else ""))
    return tables


def _without_apostrophes(cells: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running text as a formula, and is no part of the text."""
    return cells.str.replace(r"^'('*[=+\-@\t\r])", r"\1", regex=True) if cells.str.startswith("'").any() else cells


def _known_cells(row: list[str], expected: set[str]) -> int:
    """How many expected headers a row of several cells has."""
    cells = [cell for cell in row if cell.strip()]
    return len(expected & {key for cell in cells for key in header_keys(cell)}) if len(cells) > 1 else 0


def _fit(rows: list[list[str]], expected: set[str], separator: str) -> tuple[bool, bool, int]:
    """How well a separator explains the first lines: it splits them, reveals a known header, and does so evenly."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    known = any(len(row) > 1 and expected & set(map(column_key, row)) for row in rows)
    return bool(widths) and separator != " ", known, max(widths.values(), default=0)


def _header_row(name: str, rows: list[list[str]], expected: set[str]) -> int:
    """Titles and notes above the header fill fewer cells than it does."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise GeoprepError(f"{name} is empty.")
    known = [_known_cells(row, expected) for row in rows]
    if any(known):
        return known.index(max(known))
    return next(index for index, count in enumerate(filled) if count >= 0.8 * max(filled))


def _with_header(name: str, header: list[str], cells: pd.DataFrame, separator: str) -> Table:
    names = [" ".join(cell.split()) for cell in header]
    cells = cells.fillna("")
    while names and not names[-1] and (cells.iloc[:, len(names) - 1] == "").all():
        names.pop()
    spilled = ~_only(cells.iloc[:, len(names) :], [""] * cells.shape[1])
    if spilled.any():
        raise GeoprepError(
            f"{name}: data row {spilled.argmax() + 1} has more cells than the header ({listing(names)}). "
            "Put quotes round any cell that holds the separator."
        )
    seen: Counter[str] = Counter()
    for index, column in enumerate(names):
        seen[column] += 1
        names[index] = column if seen[column] == 1 else f"{column} ({seen[column]})"
    cells = cells.iloc[:, : len(names)].set_axis(names, axis=1)
    skipped = _only(cells, [""] * len(names)) | _only(cells, header)
    return Table(name, cells[~skipped].reset_index(drop=True), separator=separator)


def _only(cells: pd.DataFrame, values: list[str]) -> np.ndarray:
    """Which rows hold just these values. The first column usually rules them all out."""
    rows = np.ones(len(cells), bool)
    for column, value in zip(cells.columns, values, strict=False):
        if rows.any():
            rows &= (cells[column].str.strip() == value.strip()).to_numpy(bool)
    return rows
