"""Open a table of any supported kind. `FILE:NAME` picks one sheet or layer."""

import itertools
import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.parts import split_part
from geoprep.runtime.paths import fetched, is_url
from geoprep.runtime.progress import log
from geoprep.tables.cells import read_delimited, read_sheets
from geoprep.tables.suffixes import EXCEL_SUFFIXES, PARQUET_SUFFIXES, VECTOR_SUFFIXES
from geoprep.tables.table import Table, column_key, table_of
from geoprep.tables.vectors import Shape, read_layers

type Fits = Callable[[Table], bool]


def read_table(source: Any, expect: Sequence[str] = (), shape: Shape | None = "Point", fits: Fits = bool) -> Table:
    """As `read_tables`, with a workbook's sheets one below the other."""
    return stacked(read_tables(source, expect, shape, fits))


def read_tables(
    source: Any, expect: Sequence[str] = (), shape: Shape | None = "Point", fits: Fits = bool, prefers: Fits = bool
) -> list[Table]:
    """Read a file, DataFrame or GeoDataFrame: every sheet that `fits`, or the one layer that holds `shape` and fits.

    `expect` names columns by which the header can be recognised. If some that fit are preferred, only those count.
    """
    file, part = split_part(source)
    name = display_name(file)
    if isinstance(file, pd.DataFrame):
        return [table_of(name, file)]
    if not isinstance(file, str | os.PathLike):
        raise GeoprepError(f"A {type(file).__name__} is not a table. Give a path, a DataFrame or a GeoDataFrame.")
    expected = {column_key(column) for column in expect}
    if is_url(file):
        with tempfile.TemporaryDirectory() as folder:
            siblings = (".shx", ".dbf", ".prj", ".cpg") if name.lower().endswith(".shp") else ()
            found = _read_file(name, fetched(file, Path(folder), siblings), part, expected, shape)
    else:
        found = _read_file(name, Path(file), part, expected, shape)
    if len(found) == 1:
        return found
    fitting = [table for table in found if len(table) and fits(table)]
    tables = [table for table in fitting if prefers(table)] or fitting
    if Path(name).suffix.lower() in EXCEL_SUFFIXES:
        _check_left_out(name, tables, found)
    elif len(tables) != 1:
        layers = [table.part for table in tables or found]
        raise GeoprepError(f"{name} has several layers ({listing(layers)}). Pick one, as in {name}:{layers[0]}.")
    return tables or found[:1]


def _check_left_out(name: str, read: list[Table], sheets: list[Table]) -> None:
    """A sheet that differs from the others by one header is probably more of the same."""
    parts = [table.part for table in read]
    others = [sheet for sheet in sheets if len(sheet) and sheet.part not in parts]
    for table, sheet in itertools.product(read, others):
        lacking = [column for column in table.columns if column_key(column) not in map(column_key, sheet.columns)]
        if len(lacking) == 1 and len(table.columns) >= max(3, len(sheet.columns)):
            raise GeoprepError(
                f"{sheet.name} has the columns of {table.name} except {lacking[0]!r}. Give it that header, or name "
                f"each sheet to read, as in {table.name}."
            )
    if read and others:
        log.info("%s: read %s, and left out %s.", name, listing(parts), listing(sheet.part for sheet in others))


def stacked(sheets: list[Table]) -> Table:
    """Columns are matched by name, and each sheet must have all those of one of them."""
    if len(sheets) == 1:
        return sheets[0]
    name = sheets[0].name.removesuffix(f":{sheets[0].part}")
    keys = [{column_key(column): column for column in sheet.columns} for sheet in sheets]
    fewest = min(keys, key=len)
    if not all(fewest.keys() <= own.keys() for own in keys):
        raise GeoprepError(
            f"The sheets of {name} ({listing(sheet.part for sheet in sheets)}) have different columns. "
            f"Pick one, as in {sheets[0].name}."
        )
    spelling = {key: column for own in reversed(keys) for key, column in own.items()}
    frames = [
        sheet.frame.rename(columns={own[key]: spelling[key] for key in own})
        for sheet, own in zip(sheets, keys, strict=True)
    ]
    return Table(name, pd.concat(frames, ignore_index=True).fillna(""))


def _read_file(name: str, path: Path, part: str | None, expected: set[str], shape: Shape | None) -> list[Table]:
    suffix = path.suffix.lower()
    if not path.exists():
        raise GeoprepError(f"{name} does not exist. Check the path.")
    if path.is_dir() and suffix != ".gdb":
        raise GeoprepError(f"{name} is a folder. Name the table in it.")
    try:
        if suffix in (*VECTOR_SUFFIXES, ".zip"):
            return read_layers(name, path, part, shape)
        if suffix in EXCEL_SUFFIXES:
            return read_sheets(name, path, expected, part)
        if part:
            raise GeoprepError(f"{name} has no sheets or layers. Leave out ':{part}'.")
        if suffix in PARQUET_SUFFIXES:
            return [table_of(name, _read_parquet(path))]
        return [read_delimited(name, path.read_text(encoding="utf-8-sig"), expected)]
    except UnicodeDecodeError:
        raise GeoprepError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8', or as an Excel workbook.") from None
    except GeoprepError:
        raise
    except Exception as error:  # each format's library has its own errors
        raise GeoprepError(f"{name} cannot be read as a table: {str(error).strip()}") from None


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    with path.open("rb") as file:  # a name could be taken for a URL
        if b"geo" not in (pyarrow.parquet.read_schema(file).metadata or {}):
            return pd.read_parquet(file)
        import geopandas

        return geopandas.read_parquet(file)
