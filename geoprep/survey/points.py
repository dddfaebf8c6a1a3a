"""A survey table as samples: one id, position, label and group each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from geoprep.arguments import PathLike
from geoprep.classes import load_class_map
from geoprep.errors import GeoprepError, listing
from geoprep.progress import log
from geoprep.survey.coordinates import COORDINATE_COLUMNS, Positions, read_positions
from geoprep.survey.labels import Labels, majority, read_labels
from geoprep.tables.reading import read_table
from geoprep.tables.table import TEXT, Table

IMAGE_COLUMNS = (
    *("image", "image_name", "image_file", "left_image", "left_image_name", "photo", "photo_name", "filename"),
    *("media.key", "key", "web_location", "imgRelPath", "image_path"),
)
_GROUP_COLUMNS = ("group", "dive", "dive_id", "deployment", "deployment.key", "transect_id", "transect", "campaignid")


@dataclass(frozen=True)
class Columns:
    """The user's choices. Whatever is left out is recognised by its usual names."""

    x: str | None = None
    y: str | None = None
    crs: Any = None
    id: str | None = None
    label: Sequence[str] = ()
    group: str | None = None


@dataclass(frozen=True)
class Points:
    ids: np.ndarray
    positions: Positions
    labels: Labels
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)


def read_points(source: Any, columns: Columns, classes: PathLike | None = None) -> Points:
    named = [name for name in (columns.x, columns.y, columns.id, columns.group, *columns.label) if name]
    table = read_table(source, expect=[*named, *COORDINATE_COLUMNS])
    positions = read_positions(table, columns.x, columns.y, columns.crs)
    labels = read_labels(table, columns.label, None if classes is None else load_class_map(classes))
    group = table.column(columns.group) if columns.group else table.find(*_GROUP_COLUMNS)
    groups = table.text(group) if group else np.full(len(table), "", TEXT)
    points = Points(np.arange(len(table)).astype(TEXT), positions, labels, groups)
    if columns.id:
        return replace(points, ids=_unique_ids(table, table.column(columns.id)))
    image = table.find(*IMAGE_COLUMNS)
    return _by_image(points, table.text(image), image) if image else points


def _unique_ids(table: Table, column: str) -> np.ndarray:
    ids = table.text(column)
    if (ids == "").any():
        row = np.argmax(ids == "") + 1
        raise GeoprepError(f"{table.name}: the id column {column!r} is empty in data row {row}. Fill it in.")
    repeated = pd.Index(ids.astype(object)).duplicated()
    if repeated.any():
        raise GeoprepError(
            f"{table.name}: the id column {column!r} has repeated values ({listing(dict.fromkeys(ids[repeated]), 5)}). "
            "Choose a column whose values are unique, or leave out --id."
        )
    return ids


def _by_image(points: Points, images: np.ndarray, column: str) -> Points:
    """Name samples after their images. Rows that annotate the same image become one sample."""
    names = pd.Series(images.astype(object)).str.replace(r"^.*[/\\]", "", regex=True).to_numpy(object)
    owners, ids = pd.factorize(np.where(names == "", points.ids.astype(object), names))
    first = np.unique(owners, return_index=True)[1]
    positions = points.positions
    if not all(np.array_equal(axis[first][owners], axis, equal_nan=True) for axis in (positions.x, positions.y)):
        log.info("Column %r names the same image at different places, so ids are row numbers.", column)
        return points
    if len(ids) < len(points):
        log.info("%d rows describe %d images; each image takes its commonest label.", len(points), len(ids))
    return Points(
        ids.astype(TEXT),
        replace(positions, x=positions.x[first], y=positions.y[first]),
        majority(points.labels, owners, len(ids)),
        points.groups[first],
    )
