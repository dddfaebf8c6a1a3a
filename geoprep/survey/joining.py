"""Several position tables, label tables and photo folders as one survey."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.labels.class_maps import ClassMap, load_class_map
from geoprep.labels.columns import require_columns
from geoprep.labels.encoding import Labels
from geoprep.raster.crs import same_crs
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.schema import TEXT, Dropped
from geoprep.survey.columns import Columns, position_tables
from geoprep.survey.label_tables import join_labels, label_tables, table_labels
from geoprep.survey.photos import REMEDY, find_photos
from geoprep.survey.points import Points, read_points, with_photos
from geoprep.survey.targets import Targets, concatenated, counts_points, is_empty, read_targets
from geoprep.tables.table import Table, titles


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
    sheets = [position_tables(source, columns, with_labels=not labels) for source in tables]
    label_sheets = [label_tables(source, columns) for source in labels]
    _require_ids(_flat(sheets), columns)
    targets = _read_targets(label_sheets or sheets, columns, class_map, separate=bool(labels))
    if columns.label and all(map(is_empty, _flat(targets))):
        raise GeoprepError(f"--{columns.kind} {listing(columns.label)} gives no row a target. Check the column.")
    folders, names = [find_photos(folder) for folder in photos], iter(titles(_flat(sheets)))
    claimed: dict[Path, tuple[str, float, float]] = {}
    parts = []
    for number, own_sheets in enumerate(sheets):
        files = folders[number] if len(folders) == len(tables) else _flat(folders)
        own_targets: Sequence[Targets] = (
            [Labels.none(len(table)) for table in own_sheets] if labels else targets[number]
        )
        pieces = []
        for table, target in zip(own_sheets, own_targets, strict=True):
            annotations = not labels and counts_points(table, columns, class_map)
            piece = read_points(table, columns, target, next(names), annotations)
            pieces.append(with_photos(piece, table, files, time_offset) if files else piece)
            _claim_photos(pieces[-1], claimed)
        parts.append(_joined(pieces))
        if files and not parts[-1].photos.any():
            raise GeoprepError(
                f"No photo (such as {files[0].text}) matches a name in {parts[-1].positions.table} (such as "
                f"{parts[-1].names[0]!r}). Check that their folders and dives agree, or name the column with --id."
            )
    points, lone_labels = _labelled(parts, label_sheets, targets, columns) if labels else (_joined(parts), [])
    used = {str(file) for file in claimed}
    lone_photos = [photo.text for photo in _flat(folders) if photo.text not in used]
    return Survey(
        points,
        Dropped.named(lone_photos, "photo without a position") + Dropped.named(lone_labels, "label without a position"),
    )


def _flat[T](lists: Sequence[Sequence[T]]) -> list[T]:
    return [item for items in lists for item in items]


def _claim_photos(points: Points, claimed: dict[Path, tuple[str, float, float]]) -> None:
    """Records each photo's table and place. Two tables that put one photo in different places mean two photos."""
    positions = points.positions
    for row in np.flatnonzero(points.photos):
        file, here = points.photos[row], (positions.table, positions.x[row], positions.y[row])
        table, x, y = claimed.setdefault(file, here)
        if table != positions.table and abs(x - here[1]) + abs(y - here[2]) > 0:
            raise GeoprepError(f"{table} and {positions.table} both name {file}, at different places. {REMEDY}")


def _require_ids(tables: list[Table], columns: Columns) -> None:
    if unused := [name for name in columns.id if not any(table.find(name) for table in tables)]:
        raise GeoprepError(
            f"{tables[0].name} has no column {unused[0]!r} for --id. Its columns are: {listing(tables[0].columns)}."
        )


def _read_targets(
    files: list[list[Table]], columns: Columns, class_map: ClassMap | None, separate: bool
) -> list[list[Targets]]:
    """For each sheet of each file. With as many columns of names as files, each file has its own."""
    require_columns(_flat(files), columns.label)

    def read(table: Table, number: int) -> Targets:
        own = table.find(columns.label[number]) if len(columns.label) == len(files) > 1 else None
        chosen = replace(columns, label=[own]) if own and not table.is_numeric(own) else columns
        return table_labels(table, chosen, class_map) if separate else read_targets(table, chosen, class_map)

    return [[read(table, number) for table in sheets] for number, sheets in enumerate(files)]


def _labelled(
    parts: list[Points], files: list[list[Table]], targets: list[list[Targets]], columns: Columns
) -> tuple[Points, list[str]]:
    """The whole survey with its labels, and the labelled images that it lacks."""
    if len(files) != len(parts):
        parts, files, targets = [_joined(parts)], [_flat(files)], [_flat(targets)]
    joins = [
        join_labels(points, sheets, concatenated(labels), columns)
        for points, sheets, labels in zip(parts, files, targets, strict=True)
    ]
    return _joined([join.points for join in joins]), _flat([join.unmatched for join in joins])


def _joined(parts: list[Points]) -> Points:
    """An id that several tables share gets its table's number in front."""
    first = parts[0].positions
    if len(parts) == 1:
        return parts[0]
    if not all(same_crs(part.positions.crs, first.crs) for part in parts):
        raise GeoprepError(f"The tables are in different CRSs: {listing(part.positions.summary for part in parts)}.")
    uses = Counter(name for part in parts for name in part.ids.tolist())
    ids = [name if uses[name] == 1 else f"{n}/{name}" for n, part in enumerate(parts, 1) for name in part.ids.tolist()]
    x, y = (np.concatenate([getattr(part.positions, axis) for part in parts]) for axis in "xy")
    return Points(
        np.array(ids, TEXT),
        replace(first, table=listing((part.positions.table for part in parts), 3), x=x, y=y),
        concatenated([part.labels for part in parts]),
        np.concatenate([part.groups for part in parts]),
        np.concatenate([part.names for part in parts]),
        np.concatenate([part.photos for part in parts]),
        parts[0].group_column,
    )
