"""Longitudes and latitudes as instruments and people write them."""

import math
import re
from typing import Literal

import numpy as np

from geoprep.runtime.errors import GeoprepError
from geoprep.tables.numbers import NotANumberError, is_blank
from geoprep.tables.table import Table, column_key

type Axis = Literal["longitude", "latitude"]
_LETTERS = {"longitude": "EW", "latitude": "NS"}
_LARGEST = {"longitude": 360, "latitude": 90}
_DEGREE_DIGITS = {"longitude": 3, "latitude": 2}  # in NMEA's ddmm.mmm
_NUMBER = r"\d+(?:[.,]\d+)?"
_SIDE = r"(?i:north|south|east|west|[NSEW])"
_ANGLE = re.compile(
    rf"""(?P<before>{_SIDE})?\s*(?P<sign>[-+\u2212])?\s*(?P<degrees>{_NUMBER})
    (?:(?:\s*(?:[°º˚d:*]|deg)\s*|[\s-]+)(?P<minutes>{_NUMBER})
        (?:\s*(?:m|min)\s*(?P<worded>{_NUMBER})\s*(?:s|sec)
          |(?:\s*['\u2032\u2019\u00b4:]\s*|[\s-]+)(?P<seconds>{_NUMBER})\s*(?:["\u2033\u201d]|['\u2032\u2019\u00b4]{{2}})?
          |\s*(?:['\u2032\u2019\u00b4m]|min)
        )?
      |\s*(?:[°º˚d]|deg)
    )?[\s,]*(?P<after>{_SIDE})?""",
    re.VERBOSE,
)


def read_degrees(table: Table, x: str, y: str) -> tuple[np.ndarray, np.ndarray]:
    """Decimal degrees from two columns, with any columns of minutes, seconds and hemispheres that go with them."""
    axes: dict[Axis, str] = {"longitude": x, "latitude": y}
    plain = {axis: _plain(table, column) for axis, column in axes.items()}
    sides = {axis: _side_column(table, column, axis) for axis, column in axes.items()}
    packed = _is_packed(table, axes, plain, lettered=all(sides.values()))
    degrees = []
    for axis, column in axes.items():
        values = plain[axis]
        if values is None or packed:
            values = _parsed_column(table, column, axis, packed)
        values = _with_minutes(table, column, values)
        if (side := sides[axis]) and (all(sides.values()) or re.search(r"hemi|^(ns|ew)$|^l[ao]", column_key(side))):
            values = _on_sides(table, column, values, np.strings.upper(np.strings.slice(table.text(side), 1)))
        elif re.search(r"[(\[].*(\b|°)(S|W|[Ss]outh|[Ww]est)\s*[)\]]", column) and not (values < 0).any():
            values = -values
        degrees.append(values)
    return degrees[0], degrees[1]


def are_angles(table: Table, column: str) -> bool:
    """Whether a column's first filled cell can only be an angle."""
    if _plain(table, column) is not None:
        return False
    angle = _ANGLE.fullmatch(_first(table, column))
    return bool(angle and (angle["minutes"] or angle["before"] or angle["after"]))


def parse_angle(text: str, axis: Axis, packed: bool = False) -> float:
    """Raises ValueError with the cause. `packed` says that a lone number is ddmm.mmm or ddmmss.s.

    >>> parse_angle("33°30'36\\" S", "latitude"), parse_angle("W 0 30.0", "longitude")
    (-33.51, -0.5)
    >>> parse_angle("4530.0N", "latitude", packed=True)
    45.5
    """
    angle = _ANGLE.fullmatch(text)
    if not angle or (angle["before"] and angle["after"]):
        raise ValueError("is not a number or an angle")
    written = [part for part in (angle["degrees"], angle["minutes"], angle["seconds"] or angle["worded"]) if part]
    parts = [float(part.replace(",", ".")) for part in written]
    side = (angle["before"] or angle["after"] or "")[:1].upper()
    if packed and len(parts) == 1:
        parts = list(divmod(parts[0], 100))
        if len(re.split("[.,]", written[0])[0]) > _DEGREE_DIGITS[axis] + 2:
            parts = [*divmod(parts[0], 100), parts[1]]
    if side and side not in _LETTERS[axis]:
        raise ValueError(f"is not a {axis}; the two columns may be swapped")
    negative = angle["sign"] in ("-", "\u2212")
    if negative and side in ("N", "E"):
        raise ValueError("has a sign that contradicts its letter")
    degrees = sum(part / 60**place for place, part in enumerate(parts))
    if any(part % 1 for part in parts[:-1]) or any(part >= 60 for part in parts[1:]) or degrees > _LARGEST[axis]:
        raise ValueError(f"is not a possible {axis}")
    return -degrees if negative or side in ("S", "W") else degrees


def _plain(table: Table, column: str) -> np.ndarray | None:
    try:
        return table.numbers(column)
    except NotANumberError:
        return None


def _first(table: Table, column: str) -> str:
    return next((text for cell in table.frame[column].dropna() if not is_blank(text := str(cell).strip())), "")


def _is_packed(table: Table, axes: dict[Axis, str], plain: dict[Axis, np.ndarray | None], lettered: bool) -> bool:
    """NMEA writes 45°09.1' as 4509.1. Without hemisphere letters, every cell must fit that form."""
    firsts = {axis: _ANGLE.fullmatch(_first(table, column)) for axis, column in axes.items()}
    wholes = {
        axis: re.split("[.,]", angle["degrees"])[0] for axis, angle in firsts.items() if angle and not angle["minutes"]
    }
    if len(wholes) < 2:
        return False
    padded = all(len(whole) == _DEGREE_DIGITS[axis] + 2 for axis, whole in wholes.items())
    if not padded and max(map(int, wholes.values())) <= 360:
        return False
    if lettered or any(angle and (angle["before"] or angle["after"]) for angle in firsts.values()):
        return True
    sizes = {axis: np.abs(values[np.isfinite(values)]) for axis, values in plain.items() if values is not None}
    return len(sizes) == 2 and all(
        ((size % 100 < 60) & (size <= 100 * _LARGEST[axis])).all() and (size % 1).any() for axis, size in sizes.items()
    )


def _parsed_column(table: Table, column: str, axis: Axis, packed: bool) -> np.ndarray:
    texts = table.text(column).tolist()
    angles = {}
    for text in dict.fromkeys(texts):
        try:
            angles[text] = math.nan if is_blank(text) else parse_angle(text, axis, packed)
        except ValueError as cause:
            raise GeoprepError(
                f"{table.name}: {text!r} in column {column!r}, data row {texts.index(text) + 1}, {cause}. "
                "Write it like -33.5125 or 33°30.75'S, or leave the cell empty."
            ) from None
    lettered = {text: bool(re.search(rf"^{_SIDE}|(?<![\d\s]s){_SIDE}$", text)) for text in angles if not is_blank(text)}
    bare = [text for text, has_letter in lettered.items() if not has_letter and angles[text] > 0]
    if bare and any(has_letter and angles[text] < 0 for text, has_letter in lettered.items()):
        raise GeoprepError(
            f"{table.name}: {bare[0]!r} in column {column!r} has no hemisphere, though other rows have. Add its letter."
        )
    return np.array([angles[text] for text in texts])


def _side_column(table: Table, column: str, axis: Axis) -> str | None:
    """A column of N and S, or of E and W. The next one is tried first."""
    following = table.columns[table.columns.index(column) + 1 :][:3]
    named = [name for name in table.columns if re.search(r"hemi|^(ns|ew)$|^l[ao].*(dir|ref)", column_key(name))]
    words = {"longitude": {"E", "W", "EAST", "WEST"}, "latitude": {"N", "S", "NORTH", "SOUTH"}}[axis]
    for name in (*following, *named):
        if _first(table, name).upper() in words and set(np.strings.upper(table.text(name)).tolist()) <= {"", *words}:
            return name
    return None


def _on_sides(table: Table, column: str, values: np.ndarray, letters: np.ndarray) -> np.ndarray:
    unclear = ((values < 0) & ((letters == "N") | (letters == "E"))) | ((values > 0) & (letters == ""))
    if unclear.any():
        raise GeoprepError(
            f"{table.name}: the hemisphere of {column!r} in data row {unclear.argmax() + 1} is missing, or "
            "contradicts its sign. Correct it."
        )
    return np.where((letters == "S") | (letters == "W"), -np.abs(values), values)


def _with_minutes(table: Table, column: str, degrees: np.ndarray) -> np.ndarray:
    """Whole degrees in `lat_deg` go with `lat_min` and `lat_sec`."""
    stem = re.sub(r"deg(rees)?$", "", column_key(column))
    by_key = {column_key(name): name for name in table.columns}
    if f"{stem}max" in by_key or (degrees % 1 > 0).any():
        return degrees
    size = np.abs(degrees)
    for endings, per_degree in ((("min", "mins", "minutes"), 60), (("sec", "secs", "seconds"), 3600)):
        if name := next((by_key[stem + ending] for ending in endings if stem + ending in by_key), None):
            part = table.numbers(name)
            if ((part < 0) | (part >= 60)).any():
                raise GeoprepError(f"{table.name}: column {name!r} must hold numbers from 0 up to 60.")
            size = size + part / per_degree
    return np.copysign(size, degrees)
