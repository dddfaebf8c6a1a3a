"""Where a vehicle may go."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from geoprep.planning.ground import Ground
from geoprep.raster.crs import Reprojection, parse_crs
from geoprep.raster.grid import describe_bounds
from geoprep.runtime.errors import GeoprepError


@dataclass(frozen=True)
class Rules:
    min_depth: float
    max_depth: float
    standoff: float
    max_slope: float | None
    area: Any


@dataclass(frozen=True)
class Waters:
    """A cell counts only if all of it keeps to the rules."""

    passable: np.ndarray
    surveyable: np.ndarray
    start: np.ndarray | None  # (column, row)
    cut_off: float = 0  # the share of the ground fit to survey that no safe route leads to

    @classmethod
    def of(cls, ground: Ground, rules: Rules, start: str | Sequence[float] | None) -> Waters:
        hazards = ~(ground.charted & (ground.shallowest >= rules.min_depth))
        if rules.max_slope is not None:
            if ground.steepest is None:
                raise GeoprepError(
                    "This map has no slopes for --max-slope. Predict it again, or plan from the bathymetry."
                )
            hazards |= ndimage.maximum_filter(ground.steepest, 3) > rules.max_slope  # a slope lies between two cells
        passable = _clear_of(hazards, ground, rules.standoff)
        if rules.area is not None:
            from geoprep.raster.polygons import Polygons, read_polygons

            passable &= Polygons(read_polygons(rules.area), ground.grid).wholly_inside()
        surveyable = passable & (ground.deepest <= rules.max_depth)
        if not surveyable.any():
            raise GeoprepError(
                f"No ground{'' if rules.area is None else ' inside --area'} is from {rules.min_depth:g} to "
                f"{rules.max_depth:g} m deep and {rules.standoff:g} m clear of shoals, gaps and steep slopes. The "
                f"depths run from {np.nanmin(ground.shallowest):.4g} to {np.nanmax(ground.deepest):.4g} m. Widen the "
                "limits; if the survey is speckled with gaps, put it on coarser cells with geoprep align."
            )
        if start is None:
            return cls(passable, surveyable, None)
        place = _located(ground, start)
        _require_afloat(ground, passable, place, rules, start)
        bodies = ndimage.label(passable)[0]
        reached = bodies == bodies[int(place[1]), int(place[0])]
        if not surveyable[reached].any():
            raise GeoprepError(
                f"There is no safe route from --start {start} to ground within the limits. Move it, or widen them."
            )
        return cls(reached, surveyable & reached, place, 1 - float(reached[surveyable].mean()))


def _clear_of(hazards: np.ndarray, ground: Ground, metres: float) -> np.ndarray:
    """The cells of which every point lies at least so far from every hazard, and from the raster's edge."""
    if not metres:
        return ~hazards
    # The gap between two cells is the distance between their centres once one has grown by a cell each way.
    grown = ndimage.maximum_filter(np.pad(hazards, 1, constant_values=True), 3)
    width, height = np.min(ground.cell_metres(np.array([0, ground.grid.height])), axis=1)
    return ndimage.distance_transform_edt(~grown, (height, width))[1:-1, 1:-1] >= metres


def _located(ground: Ground, start: str | Sequence[float]) -> np.ndarray:
    """Of the two ways to read the numbers, the one that lies on the map."""
    try:
        x, y = (np.array([float(part)]) for part in (start.split(",") if isinstance(start, str) else start))
    except ValueError:
        raise GeoprepError(f"--start {start} is not a position. Write it like --start 148.26,-43.05.") from None
    grid = ground.grid
    for system in [grid.crs, *([parse_crs(4326)] if grid.crs and abs(x[0]) <= 360 and abs(y[0]) <= 90 else [])]:
        column, row = np.ravel(grid.cells_of(x, y, system))
        if 0 <= column < grid.width and 0 <= row < grid.height:
            return np.array([column, row])
    raise GeoprepError(
        f"--start {start} is off the map ({describe_bounds(grid.bounds)}), so the way from it is uncharted. "
        "Give a position on it, longitude first."
    )


def _require_afloat(ground: Ground, passable: np.ndarray, place: np.ndarray, rules: Rules, given: object) -> None:
    cell = int(place[1]), int(place[0])
    if passable[cell]:
        return
    depth = ground.shallowest[cell]
    fault = f"is outside --area, too steep, or within {rules.standoff:g} m (--standoff) of a shoal or a gap"
    if not ground.charted[cell]:
        fault = "is on land or uncharted ground"
    elif depth < rules.min_depth:
        fault = "is on land" if depth <= 0 else f"is {depth:.3g} m deep, and --min-depth is {rules.min_depth:g}"
    safe = np.argwhere(passable)[:, ::-1] + 0.5
    away = ground.metres(safe, place)
    x, y = ground.grid.to_world(*safe[[away.argmin()]].T)
    if ground.grid.crs:
        x, y = Reprojection(ground.grid.crs, ground.grid.crs.geodetic_crs)(x, y)
    raise GeoprepError(
        f"--start {given} {fault}. The nearest safe start is {x[0]:.6f},{y[0]:.6f}, {away.min():,.0f} m away."
    )
