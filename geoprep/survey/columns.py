"""Which columns of a survey table hold what, and which of a file's sheets or layers are the survey."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from geoprep.labels.columns import label_columns
from geoprep.labels.image_names import IMAGE_SUFFIXES
from geoprep.runtime.errors import GeoprepError
from geoprep.survey.acfr import read_survey_tables
from geoprep.survey.coordinates import COORDINATE_COLUMNS, has_positions
from geoprep.tables.table import Table, column_key

IMAGE_COLUMNS = (
    *("image", "image_name", "image_file", "left_image", "left_image_name", "photo", "photo_name", "filename"),
    *("media.key", "key", "web_location", "imgRelPath", "image_path"),
)
DIVE_COLUMNS = ("group", "dive", "dive_id", "deployment", "deployment.key")
GROUP_COLUMNS = (*DIVE_COLUMNS, "transect_id", "transect", "campaignid")


@dataclass(frozen=True)
class Columns:
    """The user's choices. Whatever is left out is recognised by its usual names."""

    x: str | None = None
    y: str | None = None
    crs: Any = None
    id: Sequence[str] = ()  # the first that a table has
    label: Sequence[str] = ()
    group: str | None = None
    kind: Literal["label", "value", "cover"] = "label"  # the option that named the columns in `label`

    @property
    def named(self) -> list[str]:
        return [name for name in (self.x, self.y, *self.id, self.group, *self.label) if name]


def position_tables(source: Any, columns: Columns, with_labels: bool) -> list[Table]:
    """Every sheet with positions, or the one layer of points. Where some have the labels, only those count."""
    tables = read_survey_tables(
        source,
        [*columns.named, *COORDINATE_COLUMNS],
        fits=lambda table: has_positions(table, columns.x, columns.y),
        prefers=lambda table: not with_labels or bool(label_columns(table, columns.label)),
    )
    if len(tables) > 1:
        _refuse_copies(tables)
    return tables


def image_column(table: Table, by_content: bool = True) -> str | None:
    """The column with a usual name; else, `by_content`, the only one that holds names of image files."""
    if found := table.find(*IMAGE_COLUMNS):
        return found
    sample, name = table.find("sample"), table.find("name")
    if sample and np.strings.startswith(table.text(sample), "PR_").all():  # ACFR's image names
        return sample
    if not by_content:
        return None
    if name and (annotates_points(table) or _first_files(table, name)):  # CoralNet
        return name
    holding = [column for column in table.columns if len(_first_files(table, column)) > 1]
    return holding[0] if len(holding) == 1 else None


def annotates_points(table: Table) -> bool:
    """Whether each row is one point on an image, as CoralNet, TransectMeasure and SQUIDLE+ write them."""
    pairs = (("row", "column"), ("image_row", "image_col"), ("point.id", "label.name"))
    return any(table.find(first) and table.find(second) for first, second in pairs)


def _first_files(table: Table, column: str) -> set[str]:
    """The different cells at the top of a column, if all are names of image files."""
    cells = {str(cell).strip().casefold() for cell in table.frame[column].head(500).dropna()} - {""}
    return cells if all(cell.endswith(IMAGE_SUFFIXES) for cell in cells) else set()


def _refuse_copies(sheets: list[Table]) -> None:
    """A sheet that gathers or tidies the others would count their samples twice."""
    for first, second in itertools.combinations(sheets, 2):
        shared = sorted({*map(column_key, first.columns)} & {*map(column_key, second.columns)})
        rows = _rows(first, shared), _rows(second, shared)
        if len(shared) > 1 and 2 * len(rows[0] & rows[1]) > min(map(len, rows)):
            raise GeoprepError(
                f"{second.name} repeats rows of {first.name}. Name each sheet to read, as in --points '{first.name}'."
            )


def _rows(table: Table, keys: list[str]) -> set[tuple[str, ...]]:
    by_key = {column_key(column): column for column in table.columns}
    return set(zip(*(table.text(by_key[key]).tolist() for key in keys), strict=True))
