"""`geoprep plan`: transects for the next dive."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.planning.ground import Ground
from geoprep.planning.routes import COMPANIONS, LAYERS, Route
from geoprep.planning.transects import Limits, Planner
from geoprep.raster.crs import parse_crs
from geoprep.raster.grid import describe_bounds
from geoprep.raster.options import ReadsRasters
from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.options import Input, Seeded, Writes, command
from geoprep.runtime.paths import as_path, is_url
from geoprep.runtime.staging import staged

_MOST_TRANSECTS = 2000


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Writes, ReadsRasters, Seeded):
    map: Input[Any] = field(kw_only=False, doc="A map from `predict`; or bathymetry, before there is any model.")
    budget: float = field(doc="Kilometres of track, transit included.")
    length: float | None = field(
        default=None, doc="The longest transect in metres; by default a quarter of the budget."
    )
    min_depth: float = field(
        default=0, doc="Metres below the surface. No transect or transit crosses shallower ground."
    )
    max_depth: float | None = field(default=None, doc="No transect crosses deeper ground.")
    area: Input[Any] = field(default=None, doc="Polygons that the whole route keeps inside.")
    start: str | Sequence[float] | None = field(
        default=None, doc='"longitude,latitude", or x,y in the map\'s CRS. By default wherever is best.'
    )


@command(PlanOptions)
def plan(options: PlanOptions) -> dict[str, Any]:
    """Plan one dive, and write it as a GeoPackage with a CSV, a GPX file and a picture of the same name.

    Returns:
        The count of `transects`, `survey_km`, `transit_km` and the `files`.

    Examples:
        >>> dive = geoprep.plan("bathy.tif", budget=1, out="next-dive.gpkg")
        >>> dive["survey_km"] + dive["transit_km"] <= 1
        True
    """
    budget, out = options.budget, options.out
    require_range("--budget", budget, 1e-3, 10_000)
    require_choice("The ending of -o", Path(out).suffix.lower(), [".gpkg"])
    main = as_path(out) if is_url(out) or not Path(out).is_symlink() else options.output.final
    companions = [main.with_suffix(suffix) for suffix in COMPANIONS]
    with staged(options.output, "file", companions=[path.name for path in companions], layers=LAYERS) as draft:
        ground = Ground.of(options.map, options.choices())
        across = float(ground.metres(np.zeros(2), np.array([ground.grid.width, ground.grid.height])))
        length = min(250 * budget, across / 3) if options.length is None else options.length
        require_range("--length", length, 1000 * budget / _MOST_TRANSECTS, 1e7)
        depths = sorted([abs(options.min_depth), np.inf if options.max_depth is None else abs(options.max_depth)])
        limits = Limits(
            *_allowed(ground, depths, options.area),
            999.9 * budget,
            min(length, 1000 * budget),
            _start(ground, options.start),
        )
        transects = Planner(ground, limits, options.seed).best()
        if not len(transects):
            raise GeoprepError(
                f"No transect of {limits.length / 8:,.0f} m or more fits the limits and the budget of {budget:g} km on "
                f"{display_name(options.map)}. Raise --budget, shorten --length, move --start or widen the limits."
            )
        route = Route(ground, limits, transects)
        route.write(draft)
    files = [str(out), *(str(path) for path in companions if path.exists())]
    return {"type": "plan", "path": str(out), "budget_km": budget, **route.totals(), "files": files}


def _allowed(ground: Ground, depths: list[float], area: Any) -> tuple[np.ndarray, np.ndarray]:
    """Where the vehicle may survey, and where it may pass. A cell counts only if all of it does."""
    (shallowest, deepest), inside = ground.depths, np.ones(ground.need.shape, bool)
    if area is not None:
        from geoprep.raster.polygons import Polygons, read_polygons

        inside = Polygons(read_polygons(area), ground.grid).wholly_inside()
    charted = ground.coverage == 1
    if charted.sum() < 0.5 * (ground.coverage >= 0.5).sum():  # a speckled survey
        charted = ground.coverage >= 0.5
    surveyable = inside & charted & (shallowest >= depths[0]) & (deepest <= depths[1])
    if not surveyable.any():
        raise GeoprepError(
            f"No ground is from {depths[0]:g} to {depths[1]:g} m deep{' inside --area' * (area is not None)}. "
            f"The depths run from {np.nanmin(shallowest):.4g} to {np.nanmax(deepest):.4g} m."
        )
    return surveyable, inside & ~(shallowest < depths[0])


def _start(ground: Ground, start: str | Sequence[float] | None) -> np.ndarray | None:
    """Of the two ways to read the numbers, the one that lies nearer the map."""
    if start is None:
        return None
    try:
        x, y = (np.array([float(part)]) for part in (start.split(",") if isinstance(start, str) else start))
    except ValueError:
        raise GeoprepError(f"--start {start} is not a position. Write it like --start 148.26,-43.05.") from None
    grid = ground.grid
    systems = [grid.crs, *([parse_crs(4326)] if grid.crs and abs(x[0]) <= 360 and abs(y[0]) <= 90 else [])]
    places = np.nan_to_num([np.ravel(grid.cells_of(x, y, system)) for system in systems], posinf=1e12)
    away = ground.metres(places, np.clip(places, 0, (grid.width, grid.height)))
    if away.min() > 100_000:
        raise GeoprepError(
            f"--start {start} is far from the map ({describe_bounds(grid.bounds)}). Longitude comes first."
        )
    return places[away.argmin()]
