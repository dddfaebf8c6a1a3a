"""A table whose columns are found by forgiving names and read as text or numbers."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.numbers import mostly_numbers, read_numbers

TEXT = np.dtypes.StringDType()


def column_key(name: object) -> str:
    """What two spellings of one header share.

    >>> column_key(" Image_Name "), column_key("Depth (m)")
    ('imagename', 'depthm')
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    geometry: Any = None  # a GeoSeries, for vector data
    separator: str = ""
    part: str = ""  # the sheet or layer, in a file that has several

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
        return read_numbers(self.frame[column], self.name, decimal_commas=self.separator == ";")

    def is_numeric(self, column: str) -> bool:
        """Whether most of the filled cells are written as numbers."""
        return mostly_numbers(self.text(column))


def table_of(name: str, frame: pd.DataFrame, part: str = "") -> Table:
    """From a DataFrame or GeoDataFrame."""
    frame = frame.reset_index(drop=frame.index.name is None or frame.index.name in frame.columns)
    geometry_column = getattr(frame, "active_geometry_name", None)
    if geometry_column is None:
        return Table(name, frame.rename(columns=str), part=part)
    return Table(name, pd.DataFrame(frame.drop(columns=geometry_column)).rename(columns=str), frame.geometry, part=part)


def titles(tables: Sequence[Table]) -> list[str]:
    """Short names that tell several tables apart: their files, sheets or folders. One table needs none."""
    if len(tables) == 1:
        return [""]
    files = [Path(table.name.removesuffix(f":{table.part}")) for table in tables]
    stems = [file.stem for file in files]
    choices = (
        stems,
        [table.part or stem for table, stem in zip(tables, stems, strict=True)],
        [file.parent.name for file in files],
        [Path(file.parent.name, file.stem, table.part).as_posix() for file, table in zip(files, tables, strict=True)],
    )
    numbered = [f"{stem} {number}" for number, stem in enumerate(stems, 1)]
    return next((names for names in choices if all(names) and len(set(names)) == len(names)), numbered)


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the different rows as they appear. Returns each row's number, and the first row with each number."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, cells = pd.factorize(column.astype(object) if column.dtype == TEXT else column, use_na_sentinel=False)
        numbers = pd.factorize(numbers * len(cells) + codes)[0]
    return numbers, np.unique(numbers, return_index=True)[1]


def named_part(file: str, part: str, parts: list[str]) -> str:
    """The sheet or layer that `FILE:NAME` asks for, in any letter case."""
    matches = [part] if part in parts else [name for name in parts if name.strip().casefold() == part.casefold()]
    if len(matches) != 1:
        raise GeoprepError(f"{file} has no sheet or layer {part!r}. It has: {listing(parts)}.")
    return matches[0]


def header_keys(header: str) -> set[str]:
    """Every key by which `Table.find` knows a header."""
    return {column_key(header), _without_unit(header), column_key(".".join(header.split(".")[-2:]))}


@functools.lru_cache(maxsize=4096)
def _without_unit(column: str) -> str:
    return column_key(re.sub(r"[(\[].*[)\]]\s*$|[_ .](m|dd|deg|wgs_?84)$", "", column, flags=re.IGNORECASE))
