"""From the coordinates of cell centres to a transform."""

import numpy as np
from affine import Affine

from geoprep.runtime.errors import GeoprepError

_EVEN = 0.01  # cells


def transform_of(x: np.ndarray, y: np.ndarray, name: str) -> Affine:
    """Axes may run either way, and must be evenly spaced.

    >>> tuple(transform_of(np.array([5.0, 15.0]), np.array([95.0, 85.0]), "grid"))[:6]
    (10.0, 0.0, 0.0, 0.0, -10.0, 100.0)
    """
    (left, width), (top, height) = _edge_and_step(x, name), _edge_and_step(y, name)
    return Affine(width, 0, left, 0, height, top)


def _edge_and_step(centres: np.ndarray, name: str) -> tuple[float, float]:
    exact, places = centres.astype(float), np.arange(len(centres)) + 0.5
    rounding = float(np.spacing(np.abs(centres).max())) / 2 if centres.dtype == np.float32 else 0
    step = float(exact[-1] - exact[0]) / (len(exact) - 1)
    if rounding and step:
        # float32 loses half a metre at UTM northings, so take the plainest axis that rounds to the stored one.
        fitted = float(np.polyfit(places, exact - exact[0], 1)[0])
        arc_seconds = round(fitted * 3600) / 3600
        for step in (*(float(f"{fitted:.{digits}g}") for digits in (1, 2, 3)), arc_seconds, fitted):
            edges = exact - step * places
            low, high = edges.max() - 1.001 * rounding, edges.min() + 1.001 * rounding
            if step and low <= high:
                middle = float(low + high) / 2
                on_lattice = round(2 * middle / step) * step / 2
                return on_lattice if low <= on_lattice <= high else middle, step
    edges = exact - step * places
    if not step or not np.ptp(edges) <= 2 * (_EVEN * abs(step) + rounding):
        steps = np.diff(exact)
        raise GeoprepError(
            f"The coordinates of {name} are not evenly spaced: their steps run from {steps.min():.6g} to "
            f"{steps.max():.6g}. Resample it onto a regular grid first (gdalwarp -geoloc, or xarray's interp)."
        )
    return float(edges.mean() if rounding else edges[0]), step
