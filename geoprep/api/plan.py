"""`geoprep plan`: transects for the next dive."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.planning.ground import Ground
from geoprep.planning.routes import COMPANIONS, LAYERS, Route
from geoprep.planning.transects import SHORTEST, Dive, Planner
from geoprep.planning.waters import Rules, Waters
from geoprep.raster.options import ReadsRasters
from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.options import Input, Seeded, Writes, command
from geoprep.runtime.staging import staged

_MOST_TRANSECTS = 2000


@dataclass(frozen=True, kw_only=True)
class PlanOptions(Writes, ReadsRasters, Seeded):
    map: Input[Any] = field(kw_only=False, doc="A map from `predict`; or bathymetry, before there is any model.")
    budget: float = field(doc="Kilometres of track, transit included.")
    length: float | None = field(
        default=None, doc="The longest transect in metres; by default a quarter of the budget."
    )
    min_depth: float = field(default=5, doc="Metres below the surface. No leg crosses shallower ground.")
    standoff: float = field(default=20, doc="Metres that every leg keeps from land, shoals, gaps and steep slopes.")
    max_slope: float | None = field(default=None, doc="Degrees. No leg crosses steeper ground.")
    speed: float = field(default=1, doc="Metres a second, for the times.")
    home: bool = field(default=True, doc="End the dive at `start`, if that is given, within the budget.")
    max_depth: float | None = field(default=None, doc="No transect crosses deeper ground.")
    area: Input[Any] = field(default=None, doc="Polygons that the whole route keeps inside.")
    start: str | Sequence[float] | None = field(
        default=None, doc='"longitude,latitude", or x,y in the map\'s CRS. By default wherever is best.'
    )


@command(PlanOptions)
def plan(options: PlanOptions) -> dict[str, Any]:
    """Plan one dive, and write it as a GeoPackage with CSV, GPX, KML and a picture of the same name.

    Returns:
        The count of `transects`, `survey_km`, `transit_km`, `hours`, `least_depth_m`, the `files`, and the
        `share_cut_off` of the water, which cannot be reached from the start.

    Examples:
        >>> dive = geoprep.plan("bathy.tif", budget=1, out="next-dive.gpkg")
        >>> dive["survey_km"] + dive["transit_km"] <= 1
        True
    """
    budget, out = options.budget, options.out
    require_range("--budget", budget, 1e-3, 10_000)
    require_range("--standoff", options.standoff, 0, 1e5)
    require_range("--speed", options.speed, 0.01, 100)
    require_range("--max-slope", 1 if options.max_slope is None else options.max_slope, 0, 90)
    require_choice("The ending of -o", Path(out).suffix.lower(), [".gpkg"])
    rules = _rules(options)
    companions = options.output.beside(COMPANIONS)
    with staged(options.output, "file", companions=[path.name for path in companions], layers=LAYERS) as draft:
        ground = Ground.of(options.map, options.choices(), rules.min_depth)
        across = float(ground.metres(np.zeros(2), np.array([ground.grid.width, ground.grid.height])))
        length = min(250 * budget, across / 3) if options.length is None else options.length
        require_range("--length", length, 1000 * budget / _MOST_TRANSECTS, 1e7)
        waters, dive = (
            Waters.of(ground, rules, options.start),
            Dive(999.9 * budget, min(length, 1000 * budget), options.home),
        )
        points = Planner(ground, waters, dive, options.seed).best()
        if not points:
            raise GeoprepError(
                f"There is no safe route on {display_name(options.map)} with a transect of "
                f"{SHORTEST * dive.length:,.0f} m or more within the budget of {budget:g} km. Raise --budget, shorten "
                "--length, move --start or widen the limits."
            )
        route = Route(ground, waters, points, options.speed)
        route.write(draft)
    files = [str(out), *(str(path) for path in companions if path.exists())]
    return {"type": "plan", "path": str(out), "budget_km": budget, **route.totals(), "files": files}


def _rules(options: PlanOptions) -> Rules:
    """Depths may be written with either sign, and then in either order."""
    least, most = abs(options.min_depth), np.inf if options.max_depth is None else abs(options.max_depth)
    if options.min_depth < 0:
        least, most = sorted([least, most])
    require_range("--min-depth", least, 0, min(most, 11_000))
    return Rules(least, most, options.standoff, options.max_slope, options.area)
