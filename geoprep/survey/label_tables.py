"""Tables of labels, joined to a survey's samples by image name."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.columns import LABEL_COLUMNS, label_columns
from geoprep.labels.image_names import NO_MATCH, ImageName, image_key, match_images
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.survey.acfr import read_survey_tables
from geoprep.survey.columns import DIVE_COLUMNS, GROUP_COLUMNS, IMAGE_COLUMNS, Columns, image_column
from geoprep.survey.points import Points
from geoprep.survey.targets import Targets, read_targets
from geoprep.tables.table import TEXT, Table, distinct_rows, titles

_REMEDY = (
    "Put each image's folder in front of its name, or give both tables a column of dives and name it with --group."
)


@dataclass(frozen=True)
class Join:
    points: Points
    unmatched: list[str]  # labelled images without a sample


def label_tables(source: Any, columns: Columns) -> list[Table]:
    """Every sheet that names images. Where some have the labels, only those count."""
    return read_survey_tables(
        source,
        [*IMAGE_COLUMNS, *LABEL_COLUMNS, *columns.named],
        shape=None,
        fits=lambda table: bool(image_column(table) or table.find(*columns.id)),
        prefers=lambda table: bool(label_columns(table, columns.label)),
    )


def table_labels(table: Table, columns: Columns, class_map: ClassMap | None) -> Targets:
    """A table of two columns needs no --label."""
    key = image_column(table) or table.find(*columns.id)
    if key is None:
        raise GeoprepError(
            f"{table.name} has no column of image names to join on. Name it with --id. Its columns are: "
            f"{listing(table.columns)}."
        )
    others = [column for column in table.columns if column != key]
    wanted = columns.label or (others if len(others) == 1 else ())
    if not label_columns(table, wanted):
        raise GeoprepError(f"Say which column of {table.name} holds the labels with --label: {listing(others)}.")
    return read_targets(table, replace(columns, label=wanted), class_map)


def join_labels(points: Points, tables: Sequence[Table], labels: Targets, columns: Columns) -> Join:
    """Each sample pools the rows that name its image. `labels` has all tables' rows."""
    keys, row_keys = _keys(points, tables, columns)
    mine, image_of_sample = _images(keys, points.groups)
    theirs, image_of_row = _images(row_keys, _row_groups(tables, points.group_column, mine))
    partners = np.array(match_images(theirs, mine, _REMEDY), np.int64)
    if (partners == NO_MATCH).all():
        raise GeoprepError(
            f"No image of {tables[0].name} (such as {listing(row_keys[:1])}) is named in {points.positions.table} "
            f"(such as {keys[0] or 'a row without a name'}). Check their folders and dives, or name the column "
            "of images with --id."
        )
    moved = np.intersect1d(image_of_sample[points.positions.apart_from_first(image_of_sample)], partners)
    if len(moved):
        raise GeoprepError(f"{points.positions.table} has {mine[moved[0]].text!r} at several places. {_REMEDY}")
    rows = np.flatnonzero(partners[image_of_row] != NO_MATCH)
    joined = labels.take(rows).pooled(partners[image_of_row[rows]], len(mine)).take(image_of_sample)
    unmatched = [theirs[index].text for index in np.flatnonzero(partners == NO_MATCH) if theirs[index].stem]
    return Join(replace(points, labels=joined), unmatched)


def _keys(points: Points, tables: Sequence[Table], columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """What the samples and the rows are called: by image name, unless a column of --id has more in common."""
    by_image = np.concatenate([table.text(str(image_column(table) or table.find(*columns.id))) for table in tables])
    choices = [(points.names, by_image)]
    for name in (name for name in columns.id if all(table.find(name) for table in tables)):
        choices.append((points.ids, np.concatenate([table.text(table.column(name)) for table in tables])))

    def shared(choice: tuple[np.ndarray, np.ndarray]) -> int:
        mine, theirs = ({image_key(name) for name in set(names.tolist())} for names in choice)
        return len(mine & theirs)

    return max(choices, key=shared) if len(choices) > 1 else choices[0]


def _images(names: np.ndarray, groups: np.ndarray) -> tuple[list[ImageName], np.ndarray]:
    """The different images that rows name, and each row's index among them."""
    spelling_of_row, firsts = distinct_rows(names, groups)
    spellings = list(map(ImageName.of, names[firsts].tolist(), groups[firsts].tolist(), strict=True))
    indices: dict[Hashable, int] = {}
    index = np.array([indices.setdefault((name.identity, name.suffix), len(indices)) for name in spellings], np.int64)
    return [spellings[first] for first in np.unique(index, return_index=True)[1]], index[spelling_of_row]


def _row_groups(tables: Sequence[Table], group_column: str, images: list[ImageName]) -> np.ndarray:
    """Each row's dive: from a column, or from its table's name where tables are named after the survey's dives."""
    known = {word for image in images for word in (*image.place.folders, *image.place.hints)}
    names = titles(tables)
    if not any(ImageName.of("", name).place.hints & known for name in names):
        names = [""] * len(tables)
    groups = []
    for table, name in zip(tables, names, strict=True):
        column = table.find(group_column, *DIVE_COLUMNS) if group_column else table.find(*GROUP_COLUMNS)
        groups.append(table.text(column) if column else np.full(len(table), name, TEXT))
    return np.concatenate(groups)
