"""Terrain at one scale, from Gaussian means that leave gaps out. The definitions are in docs/conventions.md."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from geoprep.raster.grid import Window

_FLAT = 1e-4  # a slope, or a relief in cells' widths, below which direction and proportion mean nothing


@dataclass(frozen=True)
class Surface:
    """Fields as (field, row, column): height, steepness and texture if there are heights, then other measures."""

    window: Window
    sums: np.ndarray  # each value times its weight
    weights: np.ndarray  # the share of each cell that has data


def with_weights(
    cells: np.ndarray, window: Window, heights: int | None, measures: list[int], metres: np.ndarray
) -> Surface:
    """From bands that have a rim of one cell round the window."""
    fields = list(cells[measures, 1:-1, 1:-1])
    if heights is not None:
        z, (width, height) = cells[heights], metres[..., None]
        west, east, north, south, middle = z[1:-1, :-2], z[1:-1, 2:], z[:-2, 1:-1], z[2:, 1:-1], z[1:-1, 1:-1]
        steepness = np.sqrt(np.square((east - west) / (2 * width)) + np.square((north - south) / (2 * height)))
        texture = np.abs((west - middle) + (east - middle) + (north - middle) + (south - middle)) / 4
        fields = [middle, steepness, texture, *fields]
    values = np.array(fields, np.float32).reshape(-1, window.height, window.width)
    gaps = np.isnan(values)
    values[gaps] = 0
    return Surface(window, values, (~gaps).astype(np.float32))


def halved(surface: Surface) -> Surface:
    """The window must lie on even rows and columns."""
    rows = (part[:, ::2] + part[:, 1::2] for part in (surface.sums, surface.weights))
    sums, weights = ((part[..., ::2] + part[..., 1::2]) / 4 for part in rows)
    return Surface(Window(*(side // 2 for side in surface.window)), sums, weights)


def rim_of(deviation: float) -> int:
    """The cells that a scale needs on each side."""
    return _reach(deviation) + 1


def _reach(deviation: float) -> int:
    return math.ceil(2.5 * deviation)


def _blurred(values: np.ndarray, deviation: float) -> np.ndarray:
    """Over the last two axes, which lose `_reach` cells at each end."""
    reach = _reach(deviation)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    taps = (taps / taps.sum()).astype(values.dtype)
    for axis in (-2, -1):
        shifted = sliding_window_view(values, len(taps), axis)
        values = shifted[..., reach] * taps[reach]
        for tap in range(reach):
            pair = shifted[..., tap] + shifted[..., -1 - tap]
            pair *= taps[tap]
            values += pair
    return values


def scale_fields(
    surface: Surface, places: np.ndarray, deviation: float, metres: np.ndarray, terrain: bool
) -> np.ndarray:
    """The smoothed fields at each (column, row), as (place, field); with `terrain`, those of `_terrain` first.

    Few places each get a small square of their own, and many share one window. The arithmetic is the same.
    """
    rim, window = rim_of(deviation), surface.window
    low = np.floor(places - 0.5)
    corners = (low - rim - (window.left, window.top)).astype(np.intp)
    side, shape = 2 + 2 * rim, np.ptp(corners, axis=0)[::-1] + 2 + 2 * rim
    if len(places) * side**2 < shape.prod():
        starts, shape, squares = corners, np.array([side, side]), np.arange(len(places))
    else:
        starts, squares = corners.min(axis=0, keepdims=True), np.zeros(len(places), np.intp)
    sums, weights = (
        sliding_window_view(part, tuple(shape), (1, 2))[:, starts[:, 1], starts[:, 0]]
        for part in (surface.sums, surface.weights)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        fields = list((_blurred(sums[terrain:], deviation) / _blurred(weights[terrain:], deviation))[..., 1:-1, 1:-1])
        if terrain:
            rows = starts[:, 1, None] + np.arange(rim, shape[0] - rim)
            fields = [*_terrain(sums[0], weights[0], deviation, metres[:, rows, None]), *fields]
    return _interpolated(
        np.stack(fields, axis=-1, dtype=np.float32), squares, corners - starts[squares], places - 0.5 - low
    )


def _terrain(sums: np.ndarray, weights: np.ndarray, deviation: float, metres: np.ndarray) -> list[np.ndarray]:
    """Mean height, relief, and the mean's gradient and second derivatives. In float64, as variances need."""
    sums, weights, (width, height) = sums.astype(float), weights.astype(float), metres
    squares = np.divide(sums * sums, weights, out=np.zeros_like(sums), where=weights > 0)
    total, z, second = _blurred(np.stack([weights, sums, squares]), deviation)
    z /= total
    middle, west, east, north, south = (
        z[:, 1:-1, 1:-1],
        z[:, 1:-1, :-2],
        z[:, 1:-1, 2:],
        z[:, :-2, 1:-1],
        z[:, 2:, 1:-1],
    )
    relief = np.sqrt(np.maximum((second / total)[:, 1:-1, 1:-1] - middle * middle, 0) + (_FLAT * width) ** 2)
    p, q = (east - west) / (2 * width), (north - south) / (2 * height)
    r, t = (east + west - 2 * middle) / width**2, (north + south - 2 * middle) / height**2
    s = (z[:, :-2, 2:] - z[:, :-2, :-2] - z[:, 2:, 2:] + z[:, 2:, :-2]) / (4 * width * height)
    steep = p * p + q * q + _FLAT**2
    along = (p * p * r + 2 * p * q * s + q * q * t + _FLAT**2 * (r + t) / 2) / steep
    return [middle, relief, p, q, -along, along - r - t]


def _interpolated(fields: np.ndarray, squares: np.ndarray, corners: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """`fields` are (square, row, column, field)."""
    _, height, width, count = fields.shape
    flat, first = fields.reshape(-1, count), (squares * height + corners[:, 1]) * width + corners[:, 0]
    if not fractions.any():
        return flat.take(first, axis=0)
    across, down = fractions.astype(np.float32).T[..., None]
    upper, right, lower, far = (flat.take(first + step, axis=0) for step in (0, 1, width, width + 1))
    for start, end, fraction in ((upper, right, across), (lower, far, across), (upper, lower, down)):
        end -= start
        end *= fraction
        start += end
    return upper


def terrain_columns(fields: np.ndarray, height: np.ndarray) -> np.ndarray:
    """From what `scale_fields` gives to the columns of `TERRAIN`, and then the other measures."""
    mean, relief, east, north, profile, plan, *others = fields.T
    tpi, slope = height - mean, np.sqrt(east * east + north * north)
    facing = -1 / (slope + np.float32(_FLAT))
    return np.array([tpi, tpi / relief, relief, slope, north * facing, east * facing, profile, plan, *others]).T
