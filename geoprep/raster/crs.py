"""Coordinate reference systems. Coordinates are always (x, y): easting or longitude first."""

import functools
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from geoprep.runtime.errors import GeoprepError

LOCAL = "local"


@functools.lru_cache(maxsize=64)
def _whole(text: str) -> CRS:
    return CRS.from_user_input(text)


@functools.lru_cache(maxsize=64)
def _horizontal(text: str) -> CRS:
    crs = _whole(text)
    return crs.sub_crs_list[0] if crs.is_compound else crs


def _text(value: Any) -> str:
    return value.to_wkt() if hasattr(value, "to_wkt") else str(value)


def parse_crs(value: Any) -> CRS | None:
    """The horizontal part of anything that pyproj accepts. None and "local" mean no CRS."""
    if value is None or str(value).lower() in ("", LOCAL):
        return None
    try:
        return _horizontal(_text(value))
    except ProjError:
        raise GeoprepError(f"{value!r} is not a CRS. Give a code such as EPSG:32755, WKT, or {LOCAL!r}.") from None


def vertical_axis(value: Any) -> tuple[str, str]:
    """The unit and the direction of a CRS's third axis, if it has one."""
    if parse_crs(value or None) is None:
        return "", ""
    axes = _whole(_text(value)).axis_info
    return (axes[2].unit_name, axes[2].direction) if len(axes) > 2 else ("", "")


def crs_text(crs: CRS | None) -> str | None:
    """The CRS's own authority code if it has one, else its WKT. A code is never guessed."""
    if crs is None:
        return None
    identifier = crs.to_json_dict().get("id")
    return f"{identifier['authority']}:{identifier['code']}" if identifier else crs.to_wkt()


def crs_name(crs: CRS | None) -> str:
    if crs is None:
        return "no CRS"
    text = crs_text(crs) or ""
    return text if len(text) < 30 else crs.name


def same_crs(first: CRS | None, second: CRS | None) -> bool:
    if first is None or second is None or first is second:
        return first is second
    return first.equals(second, ignore_axis_order=True)


@functools.lru_cache(maxsize=64)
def _transformer(source: str, target: str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


class Reprojection:
    """Exact coordinate conversion. Places that the target cannot hold become infinite."""

    def __init__(self, source: CRS | None, target: CRS | None) -> None:
        self._transformer = None
        if same_crs(source, target):
            return
        if source is None or target is None:
            raise GeoprepError(
                f"One input has no CRS and another is in {crs_name(source or target)}, so they cannot be placed "
                "together. Give the missing one with --raster-crs."
            )
        try:
            self._transformer = _transformer(source.srs, target.srs)
        except ProjError:
            raise GeoprepError(
                f"Coordinates in {crs_name(source)} cannot be converted to {crs_name(target)}; they may belong to "
                "different planets. Give both inputs in the same CRS."
            ) from None

    def __call__(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._transformer is None or x.size == 0:
            return x, y
        # pyproj takes an array of one value for a scalar, so a spare value goes along.
        new_x, new_y = self._transformer.transform(np.append(x, x.flat[0]), np.append(y, y.flat[0]))
        return new_x[:-1].reshape(x.shape), new_y[:-1].reshape(y.shape)

    def bounds(self, bounds: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
        if self._transformer is None:
            return bounds
        west, south, east, north = self._transformer.transform_bounds(*bounds, densify_pts=64)
        return west, south, east + 360 if east < west else east, north


def degree_columns(crs: CRS | None, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
    """Longitude and latitude for a GPS; nothing without a CRS on Earth."""
    if crs is None or not crs.ellipsoid or not 6.3e6 < crs.ellipsoid.semi_major_metre < 6.4e6:
        return {}
    longitude, latitude = Reprojection(crs, parse_crs(4326))(x, y)
    return {"longitude": (longitude + 180) % 360 - 180, "latitude": latitude}


def ballpark_notes(source: CRS | None, target: CRS | None, x: float, y: float) -> list[str]:
    """A sentence, if PROJ knows no shift between two datums at a place in `source`, and so applies none."""
    if source is None or target is None or same_crs(source, target):
        return []
    transformer = _transformer(source.srs, target.srs)
    transformer.transform(x, y)
    try:
        used = transformer.get_last_used_operation()
    except ProjError:  # there was only one
        used = transformer
    if "ballpark" not in used.description.lower():
        return []
    return [
        f"No datum shift from {crs_name(source)} to {crs_name(target)} is known here, so a ballpark one was used. "
        "Positions may be off by up to a few hundred metres."
    ]
