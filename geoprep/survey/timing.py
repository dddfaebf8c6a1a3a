"""Place photos along a navigation log by time. All times are Unix seconds; those without a zone count as UTC."""

import re
import warnings
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image

from geoprep.runtime.errors import GeoprepError
from geoprep.tables.table import Table

_STAMP_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)-?(\d\d)-?(\d\d)[_T -]?(\d\d)[-:]?(\d\d)[-:]?(\d\d)(?:[_.](\d{3})(?!\d))?"
)
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_STAMPS = ("timestamp", "date_time", "pose.timestamp", "unix_time", "utc", "time_utc", "epoch")
_LEAST_GAP = 10.0  # seconds; the log is trusted across this, or across five of its usual steps


def log_times(table: Table) -> np.ndarray | None:
    """Each row's time, NaN where it is empty; None if the table has no times."""
    if all(table.find(part) for part in _PARTS):
        parts = {part: table.numbers(table.column(part)) for part in _PARTS}
        return _seconds(pd.to_datetime(pd.DataFrame(parts), utc=True, errors="coerce"))
    column = table.find(*_STAMPS)
    columns = [column] if column else [name for name in (table.find("date"), table.find("time")) if name]
    if not columns or columns == [table.find("date")]:
        return None
    texts = pd.Series(
        list(map(" ".join, zip(*(table.text(name).tolist() for name in columns), strict=True)))
    ).str.strip()
    if texts.str.fullmatch(r"(\d{9,10}([.,]\d*)?|\d{12,13})?").all():
        numbers = table.numbers(columns[0])
        return numbers / 1000 if np.nanmax(numbers, initial=0) > 1e11 else numbers
    return _parsed(texts, table.name)


def _parsed(texts: pd.Series, name: str) -> np.ndarray:
    """Dates are read day first or month first, whichever makes one continuous log."""
    example = texts[texts != ""].iloc[0]
    orders = (False,) if re.match(r"\d{4}", example) else (False, True)
    with warnings.catch_warnings(action="ignore"):
        readings = [
            _seconds(pd.to_datetime(texts, format="mixed", dayfirst=order, utc=True, errors="coerce"))
            for order in orders
        ]
    unread = np.isnan(readings[0]) & (texts != "").to_numpy()
    if unread.any() or re.fullmatch(r"[\d:.,]+( ?[ap]m)?", example, re.IGNORECASE):
        raise GeoprepError(
            f"{name}: {texts[unread.argmax()]!r} is not a date and time. Write it like 2021-05-11 10:39:57."
        )
    spans = [np.nanmax(times) - np.nanmin(times) for times in readings]
    if len(readings) > 1 and spans[0] == spans[1] and not np.array_equal(readings[0], readings[1], equal_nan=True):
        raise GeoprepError(f"{name}: {example!r} could be day first or month first. Write it like 2021-05-11 10:39:57.")
    return readings[int(np.argmin(spans))]


def _seconds(times: pd.Series) -> np.ndarray:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float, na_value=np.nan)


def photo_time(path: Path) -> float:
    """From a stamp in the name, such as PR_20081007_230311_116, or else from EXIF. NaN if there is neither."""
    stamp = _STAMP_IN_NAME.search(path.stem)
    try:
        if stamp:
            year, month, day, hour, minute, second, milliseconds = (int(part or 0) for part in stamp.groups())
            return datetime(year, month, day, hour, minute, second, 1000 * milliseconds, UTC).timestamp()
        with Image.open(path) as image:
            tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        text = tags[ExifTags.Base.DateTimeOriginal] + tags.get(ExifTags.Base.OffsetTimeOriginal, "Z")
        fraction = float("0." + str(tags.get(ExifTags.Base.SubsecTimeOriginal, "0")).strip("\0 "))
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S%z").timestamp() + fraction
    except OSError, KeyError, ValueError:
        return np.nan


def between_fixes(fixes: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fixes before and after each moment, and how far it is between them; NaN outside the log or in a gap."""
    order = np.argsort(fixes, kind="stable")[: np.isfinite(fixes).sum()]
    times = fixes[order]
    after = np.clip(np.searchsorted(times, moments), 0, len(times) - 1)
    before = np.where(times[after] == moments, after, np.maximum(after - 1, 0))
    gap = times[after] - times[before]
    longest = max(_LEAST_GAP, 5 * float(np.median(np.diff(times)))) if len(times) > 1 else 0
    placed = (times[before] <= moments) & (moments <= times[after]) & (gap <= longest)
    return order[before], order[after], np.where(placed, (moments - times[before]) / np.maximum(gap, 1e-9), np.nan)


def describe_times(times: np.ndarray) -> str:
    if not np.isfinite(times).any():
        return "no known time"
    return " to ".join(
        f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M:%S}" for end in (np.nanmin(times), np.nanmax(times))
    )
