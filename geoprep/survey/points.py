"""One survey table as samples: an id, position, label, group and photo each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from geoprep.labels.image_names import ImageName
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.progress import log
from geoprep.survey.columns import GROUP_COLUMNS, Columns, annotates_points, image_column
from geoprep.survey.coordinates import Positions, read_positions
from geoprep.survey.photos import match_photos
from geoprep.survey.targets import Targets
from geoprep.tables.table import TEXT, Table, distinct_rows

_DIVE_NAME = r"(r\d{8}_\d{6}_[^/\\.]+)"


@dataclass(frozen=True)
class Points:
    ids: np.ndarray
    positions: Positions
    labels: Targets
    groups: np.ndarray
    names: np.ndarray  # what photos and label tables call each sample; empty if unknown
    photos: np.ndarray  # a Path or None
    group_column: str = ""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> Points:
        positions = replace(self.positions, x=self.positions.x[rows], y=self.positions.y[rows])
        ids, groups, names, photos = (values[rows] for values in (self.ids, self.groups, self.names, self.photos))
        return Points(ids, positions, self.labels.take(rows), groups, names, photos, self.group_column)

    def pooled(self, *keys: np.ndarray) -> tuple[Points, np.ndarray]:
        """Rows with the same keys at one place become one sample with all their labels. Also each row's sample."""
        positions = self.positions.shared_among(distinct_rows(*keys)[0]) if keys else self.positions
        owners, first = distinct_rows(*keys, positions.x, positions.y)
        samples = replace(self, positions=positions).take(first)
        return replace(samples, labels=self.labels.pooled(owners, len(first))), owners


def read_points(table: Table, columns: Columns, labels: Targets, title: str = "", annotations: bool = False) -> Points:
    """`labels` has one for each row. `title` is the group of rows that have none.

    `annotations` says that each row is one point of a sample.
    """
    positions = read_positions(table, columns.x, columns.y, columns.crs)
    image = image_column(table, by_content=not columns.id)
    names = table.text(image) if image else np.full(len(table), "", TEXT)
    group_column = table.column(columns.group) if columns.group else table.find(*GROUP_COLUMNS) or ""
    groups = table.text(group_column) if group_column else _dives(table, names)
    if title:
        groups[groups == ""] = title
    row_numbers = np.arange(len(table)).astype(TEXT)
    points = Points(row_numbers, positions, labels, groups, names, np.full(len(table), None), group_column)
    annotations = annotations or annotates_points(table)
    if columns.id:
        samples = _by_id(points, table, table.find(*columns.id) or table.column(columns.id[0]), annotations)
        samples = samples if image else replace(samples, names=samples.ids)
    elif image:
        samples = _by_image(points, table, image, annotations)
    else:
        samples = points.pooled()[0] if annotations else points
    if len(samples) < len(points):
        log.info("%s: %d rows describe %d samples.", table.name, len(points), len(samples))
    elif annotations and columns.kind == "cover" and not annotates_points(table):
        raise GeoprepError(
            f"{table.name} has one row for each sample, so a column of class names gives no cover. Give it to --label."
        )
    return samples


def with_photos(points: Points, table: Table, photos: Sequence[ImageName], time_offset: float) -> Points:
    """By name, or by time if the table names no images."""
    if (points.names == "").all():
        return _by_time(points, table, photos, time_offset)
    if time_offset:
        raise GeoprepError(f"{table.name} names its images, so photos are matched by name. Leave out --time-offset.")
    return replace(points, photos=np.array(match_photos(points.names.tolist(), points.groups.tolist(), photos)))


def _dives(table: Table, images: np.ndarray) -> np.ndarray:
    """The dive in each image's path; else, for one vehicle's track, the file."""
    if len(images) and re.search(_DIVE_NAME, images[0]):
        return pd.Series(images.astype(object)).str.extract(_DIVE_NAME)[0].fillna("").to_numpy(object).astype(TEXT)
    if not table.find("left_image"):
        return np.full(len(table), "", TEXT)
    path = Path(table.name).resolve()
    dive = re.search(_DIVE_NAME, str(path))
    name = dive[1] if dive else path.parent.name if path.stem == "stereo_pose_est" else path.stem
    return np.full(len(table), name.removesuffix("_latlong"), TEXT)


def _by_id(points: Points, table: Table, column: str, annotations: bool) -> Points:
    """Only annotations may share an id, and then they are one sample."""
    ids = table.text(column)
    if (ids == "").any():
        row = np.argmax(ids == "") + 1
        raise GeoprepError(f"{table.name}: the id column {column!r} is empty in data row {row}. Fill it in.")
    points = replace(points, ids=ids)
    if annotations:
        points = points.pooled(ids)[0]
        ids = points.ids
    repeated = pd.Index(ids.astype(object)).duplicated()
    if repeated.any():
        raise GeoprepError(
            f"{table.name}: the id column {column!r} has repeated values ({listing(dict.fromkeys(ids[repeated]), 5)}). "
            "Choose a column whose values are unique, or leave out --id."
        )
    return points


def _by_image(points: Points, table: Table, column: str, annotations: bool) -> Points:
    """Name samples after their images. Rows that annotate the same image of the same dive become one sample."""
    paths = np.where(points.names == "", points.ids, np.strings.replace(points.names, "\\", "/"))
    files = pd.Series(paths.astype(object)).str.replace(r"^.*/", "", regex=True)
    if files.is_unique:
        return replace(points, ids=files.to_numpy(object).astype(TEXT))
    images, owners = points.pooled(np.strings.lower(paths), points.groups)
    first = np.unique(owners, return_index=True)[1]
    # Where one file name lies at several places, a few repeated rows do not show that the table lists points.
    namesakes = points.positions.apart_from_first(pd.factorize(files)[0]).any()
    if namesakes and len(first) < len(points) and not annotations and np.median(np.bincount(owners)) == 1:
        log.info("Column %r has the same file name at different places, so ids are row numbers.", column)
        return points
    choices = (files.to_numpy(object)[first].astype(TEXT), paths[first], images.groups + "/" + paths[first])
    return replace(images, ids=next((ids for ids in choices if len(set(ids.tolist())) == len(ids)), images.ids))


def _by_time(points: Points, table: Table, photos: Sequence[ImageName], offset: float) -> Points:
    """One sample for each photo that was taken while the log ran."""
    from geoprep.survey import timing

    fixes = timing.log_times(table)
    x, y = points.positions.x, points.positions.y
    files = np.array([Path(photo.text) for photo in photos], object)
    moments = np.array([timing.photo_time(file) for file in files]) + offset
    if fixes is None or not np.isfinite(moments).any() or not np.isfinite(fixes + x + y).any():
        raise _unpaired(table, photos)
    before, after, share = timing.between_fixes(np.where(np.isfinite(x + y), fixes, np.nan), moments)
    placed = np.flatnonzero(np.isfinite(share))[np.argsort(moments[np.isfinite(share)], kind="stable")]
    if not len(placed):
        raise GeoprepError(
            f"No photo ({timing.describe_times(moments)}) was taken during {table.name} "
            f"({timing.describe_times(fixes)}). If the clocks differ, give the seconds to add to the photos' times "
            "with --time-offset."
        )
    before, after, share = before[placed], after[placed], share[placed]
    east = x[after] - x[before]
    if points.positions.crs and points.positions.crs.is_geographic:
        east = (east + 180) % 360 - 180
    positions = replace(points.positions, x=x[before] + share * east, y=y[before] + share * (y[after] - y[before]))
    files = files[placed]
    names = np.array([path.name for path in files], TEXT)
    paths = np.array([path.as_posix() for path in files], TEXT)
    ids = names if len(set(names.tolist())) == len(names) else paths
    return replace(
        points.take(np.where(share < 0.5, before, after)), ids=ids, positions=positions, names=paths, photos=files
    )


def _unpaired(table: Table, photos: Sequence[ImageName]) -> GeoprepError:
    fits = {}
    for column in table.columns:
        try:
            fits[column] = len(set(match_photos(table.text(column).tolist(), [""] * len(table), photos)) - {None})
        except GeoprepError:
            continue
    hint = listing(f"{column!r} matches {count}" for column, count in fits.items() if count)
    return GeoprepError(
        f"{table.name} cannot be paired with photos such as {photos[0].text}: it has no column of image names, and "
        f"one of them has no times. Name the column with --id ({hint or 'none matches any photo'})."
    )
