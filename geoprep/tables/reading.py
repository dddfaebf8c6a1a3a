"""Open a table of any supported kind, finding its separator and its header row."""

import csv
import io
import itertools
import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.paths import fetched, is_url
from geoprep.tables.suffixes import EXCEL_SUFFIXES, VECTOR_SUFFIXES
from geoprep.tables.table import Table, column_key

_HEAD_LINES = 200


def read_table(source: Any, expect: Sequence[str] = ()) -> Table:
    """Read a file, DataFrame or GeoDataFrame. `expect` names columns by which the header can be recognised."""
    name = display_name(source)
    if isinstance(source, pd.DataFrame):
        return _from_frame(name, source)
    if not isinstance(source, str | os.PathLike):
        raise GeoprepError(f"A {type(source).__name__} is not a table. Give a path, a DataFrame or a GeoDataFrame.")
    if is_url(source):
        with tempfile.TemporaryDirectory() as folder:
            parts = (".shx", ".dbf", ".prj", ".cpg") if name.lower().endswith(".shp") else ()
            return replace(read_table(fetched(source, Path(folder), parts), expect), name=name)
    path = Path(source)
    if not path.is_file():
        raise GeoprepError(f"{name} does not exist. Check the path.")
    suffix, expected = path.suffix.lower(), {column_key(column) for column in expect}
    try:
        if suffix in (*VECTOR_SUFFIXES, ".zip"):
            return _from_frame(name, _read_vector(path))
        if suffix in (".parquet", ".pq", ".geoparquet"):
            return _from_frame(name, _read_parquet(path))
        if suffix in EXCEL_SUFFIXES:
            return _read_excel(name, path, expected)
        return _read_delimited(name, path.read_text(encoding="utf-8-sig"), expected)
    except UnicodeDecodeError:
        raise GeoprepError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8', or as an Excel workbook.") from None
    except GeoprepError:
        raise
    except Exception as error:  # each format's library has its own errors
        raise GeoprepError(f"{name} cannot be read as a table: {str(error).strip()}") from None


def _from_frame(name: str, frame: pd.DataFrame) -> Table:
    frame = frame.reset_index(drop=frame.index.name is None or frame.index.name in frame.columns)
    geometry_column = getattr(frame, "active_geometry_name", None)
    if geometry_column is None:
        return Table(name, frame.rename(columns=str))
    return Table(name, pd.DataFrame(frame.drop(columns=geometry_column)).rename(columns=str), frame.geometry)


def _read_vector(path: Path) -> pd.DataFrame:
    import pyogrio

    layers = [(name, kind) for name, kind in pyogrio.list_layers(path) if kind]
    points = [name for name, kind in layers if "Point" in kind]
    candidates = points or [name for name, _ in layers]
    if len(candidates) > 1:
        raise GeoprepError(f"{path} has several layers ({listing(candidates)}). Export the one to use to its own file.")
    return pyogrio.read_dataframe(path, layer=candidates[0] if candidates else None)


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    if b"geo" not in (pyarrow.parquet.read_schema(path).metadata or {}):
        return pd.read_parquet(path)
    import geopandas

    return geopandas.read_parquet(path)


def _read_excel(name: str, path: Path, expected: set[str]) -> Table:
    """The first sheet that has an expected column, else the first sheet."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False).values()
    heads = [(cells, cells.head(_HEAD_LINES).fillna("").to_numpy().tolist()) for cells in sheets]
    cells, head = max(heads, key=lambda sheet: any(expected & set(map(column_key, row)) for row in sheet[1]))
    start = _header_row(name, head, expected)
    return _with_header(name, head[start], cells.iloc[start + 1 :], "")


def _read_delimited(name: str, text: str, expected: set[str]) -> Table:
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
    return _with_header(name, header, cells, separator)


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
    known = [
        len(expected & set(map(column_key, row))) if count > 1 else 0 for row, count in zip(rows, filled, strict=True)
    ]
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
