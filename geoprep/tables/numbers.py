"""Numbers as people write them. A mark is dropped only where it cannot be part of another number."""

import re

import numpy as np
import pandas as pd

from geoprep.runtime.errors import GeoprepError

_NO_NUMBER = ("", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "--", "\u2013", "\u2014")
_SPACE = " \u00a0\u2009\u202f'\u2019"  # marks that can only group thousands
_PLAIN = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|nan"
_LOOKS_NUMERIC = re.compile(rf"[-+\u2212]?[.,]?\d[\d.,{_SPACE}]*([eE][-+]?\d+)?%?")


class NotANumberError(GeoprepError):
    """A cell holds something else, such as an angle."""


def read_numbers(written: pd.Series, table: str, decimal_commas: bool = False) -> np.ndarray:
    """float64, with NaN for empty cells. `decimal_commas` says what `1,234` means where the column does not."""
    if pd.api.types.is_numeric_dtype(written):
        return written.to_numpy(np.float64, na_value=np.nan, copy=True)
    cells = written.astype("string[pyarrow]")
    try:
        return _floats(cells)
    except ValueError:
        cells = cells.fillna("").str.strip()
    cells = cells.mask(cells.str.lower().isin(_NO_NUMBER), "nan")
    cells = cells.str.replace(rf"(\d)[{_SPACE}]?[%°]$", r"\1", regex=True).str.replace("^\u2212", "-", regex=True)
    where = f"{table}, column {written.name!r}"
    if _has_decimal_commas(cells, where, decimal_commas):
        cells = _ungrouped(cells, ".", ",").str.replace(",", ".")
    else:
        cells = _ungrouped(cells, ",", ".")
    readable = cells.str.fullmatch(_PLAIN).to_numpy(bool)
    if not readable.all():
        row = int(np.argmin(readable))
        raise NotANumberError(
            f"{table}: {written.iloc[row]!r} in column {written.name!r}, data row {row + 1}, is not a number. "
            "Write it as a decimal number, or leave the cell empty."
        )
    return _floats(cells)


def is_blank(text: str) -> bool:
    """Whether a cell that should hold a number says that there is none."""
    return text.lower() in _NO_NUMBER


def mostly_numbers(texts: np.ndarray) -> bool:
    """Whether more than half of the different filled cells look like numbers."""
    filled = [text for text in pd.unique(texts.astype(object)) if not is_blank(text)]
    return 2 * sum(bool(_LOOKS_NUMERIC.fullmatch(text)) for text in filled) > len(filled)


def _floats(cells: pd.Series) -> np.ndarray:
    return cells.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan, copy=True)


def _ungrouped(cells: pd.Series, group: str, decimal: str) -> pd.Series:
    """Thousands come in threes, so `45 09.1` and `1,2,3` stay as they are."""
    marks = f"[{_SPACE}{group}]"
    grouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?")
    return cells.mask(grouped, cells.str.replace(marks, "", regex=True))


def _has_decimal_commas(cells: pd.Series, where: str, by_default: bool) -> bool:
    with_comma = cells[cells.str.contains(",")]
    if with_comma.empty:
        return bool(cells.str.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3}){2,}").any()) and by_default
    if with_comma.str.contains(r",.*[.,]").any():
        return False
    if by_default or not with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
        unclear = cells[cells.str.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}")]
        if unclear.empty or with_comma.str.contains(r"\.").any():
            return True
    else:
        unclear = with_comma
    raise GeoprepError(
        f"{where}: the mark in {unclear.iloc[0]!r} could set off decimals or thousands. "
        "Save the numbers with a decimal point and no grouping."
    )
