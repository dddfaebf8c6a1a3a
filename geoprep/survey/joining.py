"""Several position tables, label tables and photo folders as one survey."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from geoprep.imagery.files import find_images, image_key
from geoprep.labels.class_maps import ClassMap, load_class_map
from geoprep.labels.encoding import Labels, concatenated, majority, read_labels
from geoprep.raster.crs import same_crs
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.schema import TEXT, Dropped
from geoprep.survey.acfr import read_survey_table
from geoprep.survey.points import IMAGE_COLUMNS, Columns, Points, image_column, read_points


@dataclass(frozen=True)
class Survey:
    points: Points
    unmatched: Dropped


def read_survey(
    tables: Sequence[Any],
    columns: Columns,
    classes: PathLike | None = None,
    labels: Sequence[Any] = (),
    photos: Sequence[PathLike] = (),
    time_offset: float = 0,
) -> Survey:
    """With as many photo folders or label tables as position tables, each goes with its own; else all serve all."""
    class_map = None if classes is None else load_class_map(classes)
    columns = replace(columns, labels_elsewhere=bool(labels))
    folders = [find_images(folder) for folder in photos]
    annotations = [_annotations(source, columns, class_map) for source in labels]

    def own(lists: list[Any], number: int) -> list[Any]:
        return [lists[number]] if len(lists) == len(tables) else lists

    parts = []
    for number, source in enumerate(tables):
        files = [file for folder in own(folders, number) for file in folder]
        points = read_points(source, columns, class_map, files, time_offset)
        if files and not points.photos.any():
            raise GeoprepError(
                f"No photo (such as {files[0].name}) matches a name in {points.positions.table} (such as "
                f"{points.names[0]!r}). Check the folder, or name the column with --id."
            )
        parts.append(_labelled(points, own(annotations, number)) if annotations else points)
    points = _joined(parts)
    pyarrow.default_memory_pool().release_unused()  # it would keep the tables' text for the rest of the job
    used = set(points.photos)
    known = set(map(image_key, points.names.tolist())) if annotations else set()
    lone_photos = [str(file) for folder in folders for file in folder if file not in used]
    lone_labels = {name: None for names, _ in annotations for name in names if image_key(name) not in known}
    return Survey(
        points,
        Dropped.named(lone_photos, "photo without a position")
        + Dropped.named(list(lone_labels), "label without a position"),
    )


def _annotations(source: Any, columns: Columns, class_map: ClassMap | None) -> tuple[list[str], Labels]:
    table = read_survey_table(source, expect=[*IMAGE_COLUMNS, *columns.id, *columns.label])
    key = image_column(table) or table.find(*columns.id)
    if key is None:
        raise GeoprepError(
            f"{table.name} has no column of image names to join on. Its columns are: {listing(table.columns)}."
        )
    others = [column for column in table.columns if column != key]
    labels = read_labels(table, columns.label or (others if len(others) == 1 else ()), class_map)
    if not len(labels.legend):
        raise GeoprepError(f"Say which column of {table.name} holds the labels with --label: {listing(others)}.")
    return table.text(key).tolist(), labels


def _labelled(points: Points, annotations: list[tuple[list[str], Labels]]) -> Points:
    """Each sample takes the commonest label among the rows that name its image."""
    names = [name for part, _ in annotations for name in part]
    owners, keys = pd.factorize(np.array([image_key(name) for name in (*points.names.tolist(), *names)], object))
    mine, theirs = owners[: len(points)], owners[len(points) :]
    voted = majority(concatenated([labels for _, labels in annotations]), theirs, len(keys))
    codes = np.where(points.names == "", np.int16(-1), voted.codes[mine])
    if (codes < 0).all():
        raise GeoprepError(
            f"No labelled image (such as {names[0]!r}) is named in {points.positions.table} (such as "
            f"{points.names[0]!r}). Name its column of images with --id."
        )
    return replace(points, labels=Labels(codes, voted.legend))


def _joined(parts: list[Points]) -> Points:
    """An id that several tables share gets its table's number in front. A table without groups is one group."""
    first = parts[0].positions
    if len(parts) == 1:
        return parts[0]
    if not all(same_crs(part.positions.crs, first.crs) for part in parts):
        raise GeoprepError(f"The tables are in different CRSs: {listing(part.positions.summary for part in parts)}.")
    uses = Counter(name for part in parts for name in part.ids.tolist())
    ids = [name if uses[name] == 1 else f"{n}/{name}" for n, part in enumerate(parts, 1) for name in part.ids.tolist()]
    x, y = (np.concatenate([getattr(part.positions, axis) for part in parts]) for axis in "xy")
    groups = [np.where(part.groups == "", Path(part.positions.table).stem, part.groups) for part in parts]
    return Points(
        np.array(ids, TEXT),
        replace(first, table=listing((part.positions.table for part in parts), 3), x=x, y=y),
        concatenated([part.labels for part in parts]),
        np.concatenate(groups),
        np.concatenate([part.names for part in parts]),
        np.concatenate([part.photos for part in parts]),
    )
