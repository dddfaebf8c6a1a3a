"""One survey table as samples: an id, position, label, group and photo each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.encoding import Labels, majority, read_labels
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.progress import log
from geoprep.survey.acfr import read_survey_table
from geoprep.survey.coordinates import COORDINATE_COLUMNS, Positions, read_positions
from geoprep.survey.photos import match_photos
from geoprep.tables.table import TEXT, Table

IMAGE_COLUMNS = (
    *("image", "image_name", "image_file", "left_image", "left_image_name", "photo", "photo_name", "filename"),
    *("media.key", "key", "web_location", "imgRelPath", "image_path"),
)
_GROUP_COLUMNS = ("group", "dive", "dive_id", "deployment", "deployment.key", "transect_id", "transect", "campaignid")
_DIVE_NAME = r"(r\d{8}_\d{6}_[^/\\.]+)"


@dataclass(frozen=True)
class Columns:
    """The user's choices. Whatever is left out is recognised by its usual names."""

    x: str | None = None
    y: str | None = None
    crs: Any = None
    id: Sequence[str] = ()  # the first that a table has
    label: Sequence[str] = ()
    group: str | None = None
    labels_elsewhere: bool = False


@dataclass(frozen=True)
class Points:
    ids: np.ndarray
    positions: Positions
    labels: Labels
    groups: np.ndarray
    names: np.ndarray  # what photos and label tables call each sample; empty if unknown
    photos: np.ndarray  # a Path or None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> Points:
        positions = replace(self.positions, x=self.positions.x[rows], y=self.positions.y[rows])
        labels = Labels(self.labels.codes[rows], self.labels.legend)
        return Points(self.ids[rows], positions, labels, self.groups[rows], self.names[rows], self.photos[rows])


def read_points(
    source: Any,
    columns: Columns,
    class_map: ClassMap | None = None,
    photos: Sequence[Path] = (),
    time_offset: float = 0,
) -> Points:
    named = [name for name in (columns.x, columns.y, *columns.id, columns.group, *columns.label) if name]
    table = read_survey_table(source, expect=[*named, *COORDINATE_COLUMNS])
    positions = read_positions(table, columns.x, columns.y, columns.crs)
    labels = Labels.none(len(table)) if columns.labels_elsewhere else read_labels(table, columns.label, class_map)
    image = image_column(table)
    names = table.text(image) if image else np.full(len(table), "", TEXT)
    groups = _groups(table, columns.group, names)
    points = Points(np.arange(len(table)).astype(TEXT), positions, labels, groups, names, np.full(len(table), None))
    if columns.id:
        ids = _unique_ids(table, table.find(*columns.id) or table.column(columns.id[0]))
        points = replace(points, ids=ids, names=names if image else ids)
    elif image:
        points = _by_image(points, image)
    if not photos:
        return points
    if not image and not columns.id:
        return _by_time(points, table, list(photos), time_offset)
    return replace(points, photos=np.array(match_photos(points.names.tolist(), points.groups.tolist(), list(photos))))


def image_column(table: Table) -> str | None:
    found, sample = table.find(*IMAGE_COLUMNS), table.find("sample")
    if found is None and sample and np.strings.startswith(table.text(sample), "PR_").all():  # ACFR's image names
        return sample
    return found


def _groups(table: Table, column: str | None, images: np.ndarray) -> np.ndarray:
    """A column; else the dive in each image's path; else, for one vehicle's track, the file."""
    column = table.column(column) if column else table.find(*_GROUP_COLUMNS)
    if column:
        return table.text(column)
    if len(images) and re.search(_DIVE_NAME, images[0]):
        return pd.Series(images.astype(object)).str.extract(_DIVE_NAME)[0].fillna("").to_numpy(object).astype(TEXT)
    if not table.find("left_image"):
        return np.full(len(table), "", TEXT)
    path = Path(table.name).resolve()
    dive = re.search(_DIVE_NAME, str(path))
    name = dive[1] if dive else path.parent.name if path.stem == "stereo_pose_est" else path.stem
    return np.full(len(table), name.removesuffix("_latlong"), TEXT)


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


def _by_image(points: Points, column: str) -> Points:
    """Name samples after their images. Rows that annotate the same image become one sample."""
    names = pd.Series(points.names.astype(object)).str.replace(r"^.*[/\\]", "", regex=True).to_numpy(object)
    owners, ids = pd.factorize(np.where(names == "", points.ids.astype(object), names))
    first = np.unique(owners, return_index=True)[1]
    if not all(
        np.array_equal(axis[first][owners], axis, equal_nan=True) for axis in (points.positions.x, points.positions.y)
    ):
        log.info("Column %r names the same image at different places, so ids are row numbers.", column)
        return points
    if len(ids) < len(points):
        log.info("%d rows describe %d images; each image takes its commonest label.", len(points), len(ids))
    return replace(points.take(first), ids=ids.astype(TEXT), labels=majority(points.labels, owners, len(ids)))


def _by_time(points: Points, table: Table, photos: list[Path], offset: float) -> Points:
    """One sample for each photo that was taken while the log ran."""
    from geoprep.survey import timing

    fixes = timing.log_times(table)
    x, y = points.positions.x, points.positions.y
    moments = np.array([timing.photo_time(path) for path in photos]) + offset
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
    files = np.array(photos, object)[placed]
    names = np.array([path.name for path in files], TEXT)
    ids = names if len(set(names.tolist())) == len(names) else np.array([path.as_posix() for path in files], TEXT)
    return replace(
        points.take(np.where(share < 0.5, before, after)), ids=ids, positions=positions, names=names, photos=files
    )


def _unpaired(table: Table, photos: list[Path]) -> GeoprepError:
    fits = {}
    for column in table.columns:
        try:
            fits[column] = len(set(match_photos(table.text(column).tolist(), [""] * len(table), photos)) - {None})
        except GeoprepError:
            continue
    hint = listing(f"{column!r} matches {count}" for column, count in fits.items() if count)
    return GeoprepError(
        f"{table.name} cannot be paired with photos such as {photos[0].name}: it has no column of image names, and "
        f"one of them has no times. Name the column with --id ({hint or 'none matches any photo'})."
    )
