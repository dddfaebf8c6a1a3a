"""ACFR's pose and label files, which have a preamble and no header."""

import os
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import as_path
from geoprep.survey.coordinates import has_positions
from geoprep.tables.reading import Fits, read_tables, stacked
from geoprep.tables.table import Table
from geoprep.tables.totals import data_rows
from geoprep.tables.vectors import Shape

_POSE = (
    *("pose", "time", "latitude", "longitude", "local_north", "local_east", "depth", "angle_x", "angle_y", "angle_z"),
    *("left_image", "right_image", "altitude", "footprint_radius", "crossover"),
)
_LABELS = ("pose", "time", "left_image", "right_image", "label")
_DATA_LINE = re.compile(r"\s*\d+\s+\d+(\.\d*)?\s+\S")


def read_survey_table(source: Any, expect: Sequence[str] = ()) -> Table:
    """Any survey file as one table."""
    return stacked(read_survey_tables(source, expect, fits=has_positions))


def read_survey_tables(
    source: Any, expect: Sequence[str] = (), shape: Shape | None = "Point", fits: Fits = bool, prefers: Fits = bool
) -> list[Table]:
    """An ACFR .data file with its columns named, or any other file's tables without their rows of totals or units."""
    own = _read_acfr(source)
    return [own] if own else [data_rows(table) for table in read_tables(source, expect, shape, fits, prefers)]


def _read_acfr(source: Any) -> Table | None:
    named = isinstance(source, str | os.PathLike) and display_name(source).lower().endswith(".data")
    if not named or not as_path(source).exists():
        return None
    lines = as_path(source).read_bytes().decode("utf-8-sig", errors="replace").splitlines()
    numbered = [(number, line) for number, line in enumerate(lines, 1) if _DATA_LINE.match(line)]
    if not numbered:
        return None
    columns = _POSE if len(numbered[0][1].split()) >= len(_POSE) else _LABELS
    rows = [line.split() if columns is _POSE else line.strip().split(maxsplit=len(_LABELS) - 1) for _, line in numbered]
    for (number, _), row in zip(numbered, rows, strict=True):
        if len(row) != len(columns):
            raise GeoprepError(
                f"{source}: line {number} has {len(row)} values, not {len(columns)}. Is the file cut short?"
            )
    return Table(display_name(source), pd.DataFrame(rows, columns=list(columns)))
