"""A table whose columns are found by forgiving names and read as text or numbers."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from geoprep.runtime.errors import GeoprepError, listing

TEXT = np.dtypes.StringDType()
_NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")


def column_key(name: object) -> str:
    """What two spellings of one header share.

    >>> column_key(" Image_Name "), column_key("Depth (m)")
    ('imagename', 'depthm')
    """
    return re.sub(r"[\W_]+", "", str(name)).casefold()


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    geometry: Any = None  # a GeoSeries, for vector data
    separator: str = ""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, *names: str) -> str | None:
        """The first of these columns that exists. A prefix such as `point.` or a unit in brackets is allowed."""
        for name in names:
            wanted = column_key(name)
            exact = [column for column in self.columns if column == name]
            alike = [column for column in self.columns if wanted and column_key(column) == wanted]
            unitless = [column for column in self.columns if wanted and _without_unit(column) == wanted]
            prefixed = [column for column in self.columns if "." in name and column.casefold().endswith("." + name)]
            for matches in (exact, alike, unitless, prefixed):
                if len(matches) > 1:
                    raise GeoprepError(f"{self.name} has several columns like {name!r}: {listing(matches)}. Name one.")
                if matches:
                    return matches[0]
        return None

    def column(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise GeoprepError(f"{self.name} has no column {name!r}. Its columns are: {listing(self.columns)}.")
        return found

    def text(self, column: str) -> np.ndarray:
        """Cells without surrounding spaces; an empty cell is the empty string, and `NA` is just text."""
        cells = self.frame[column]
        if pd.api.types.is_float_dtype(cells) and (cells.dropna() % 1 == 0).all() and cells.abs().max() < 2**53:
            cells = cells.astype("Int64")
        return cells.astype("string").fillna("").str.strip().to_numpy(object).astype(TEXT)

    def numbers(self, column: str) -> np.ndarray:
        """float64, with NaN for empty cells. Decimal commas and grouped thousands are understood."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(np.float64, na_value=np.nan, copy=True)
        cells = cells.astype("string[pyarrow]")
        try:
            return cells.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan, copy=True)
        except ValueError:
            cells = (
                cells.fillna("").str.replace("[\\s\u00a0\u202f'\u2019%°]", "", regex=True).str.replace("\u2212", "-")
            )
        cells = cells.mask(cells.str.lower().isin(_NO_NUMBER), "nan")
        if self._has_decimal_commas(column, cells):
            plain = cells.str.replace(r"\.(\d{3})", r"\1", regex=True).str.replace(",", ".")
            cells = cells.mask(cells.str.contains(r",|\..*\."), plain)
        else:
            cells = cells.str.replace(",", "")
        readable = cells.str.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan").to_numpy(bool)
        if not readable.all():
            row = int(np.argmin(readable))
            raise GeoprepError(
                f"{self.name}: {self.frame[column].iloc[row]!r} in column {column!r}, data row {row + 1}, is not a "
                "number. Write it as a decimal number, or leave the cell empty."
            )
        return cells.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan, copy=True)

    def _has_decimal_commas(self, column: str, cells: pd.Series) -> bool:
        with_comma = cells[cells.str.contains(",")]
        if with_comma.empty or with_comma.str.contains(r",.*[.,]").any():
            return False
        if self.separator == ";" or not with_comma.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all():
            return True
        raise GeoprepError(
            f"{self.name}: the comma in {with_comma.iloc[0]!r} (column {column!r}) could mark decimals or thousands. "
            "Save the numbers with a decimal point and no grouping."
        )


@functools.lru_cache(maxsize=4096)
def _without_unit(column: str) -> str:
    return column_key(re.sub(r"[(\[].*[)\]]\s*$|[_ .](m|dd|deg|wgs_?84)$", "", column, flags=re.IGNORECASE))
