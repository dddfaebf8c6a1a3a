"""`geoprep sample`: the places at which to check a map."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd

from geoprep.assessment.census import open_census
from geoprep.assessment.drawing import MOST_POINTS, Frame, draw
from geoprep.assessment.reference import MAP_HECTARES, STRATUM, STRATUM_CELLS, STRATUM_HECTARES
from geoprep.raster.crs import degree_columns
from geoprep.raster.options import Rasters, ReadsRasters
from geoprep.raster.settling.settle import Purpose
from geoprep.runtime.errors import GeoprepError, require_choice, require_range
from geoprep.runtime.options import Input, Seeded, Threaded, Writes, command
from geoprep.runtime.staging import staged
from geoprep.runtime.workers import Workers
from geoprep.tables.geopackages import write_geopackage
from geoprep.tables.gps_files import write_gpx
from geoprep.tables.writing import write_csv

_ASSUMED_ACCURACY = 0.7


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Writes, ReadsRasters, Seeded, Threaded):
    map: Input[Rasters] = field(kw_only=False, doc="Any raster of classes. One of values is cut into fifths.")
    count: int | None = field(default=None, doc="How many points to draw.")
    precision: float | None = field(
        default=None, doc="Instead of a count: the half-width wanted for overall accuracy at 95%, if that is about 0.7."
    )


@command(SampleOptions)
def sample(options: SampleOptions) -> dict[str, Any]:
    """Draw a stratified random sample, and write it as a GeoPackage with a CSV and a GPX file of the same name.

    Fill in the column `reference` of either table, and give it to `assess`.

    Returns:
        The `count`, the `files`, and under `strata` each one's `points` and `hectares`.

    Examples:
        >>> geoprep.sample("truth.tif", count=120, out="checks.gpkg")["count"]
        120
    """
    if (options.count is None) == (options.precision is None):
        raise GeoprepError("Give either --count or --precision.")
    require_range("--count", 2 if options.count is None else options.count, 2, MOST_POINTS)
    require_range("--precision", 0.1 if options.precision is None else options.precision, 0.001, 0.5)
    require_choice("The ending of -o", Path(options.out).suffix.lower(), [".gpkg"])
    raster, companions = (
        options.settled(options.map, Purpose(dem=False, needs_unit=False)),
        options.output.beside([".csv", ".gpx"]),
    )
    output = options.output.reading(source.location for source in raster.sources)
    with (
        staged(output, "file", companions=[path.name for path in companions], layers=["points"]) as draft,
        open_census(raster, raster.bands[0].kind == "category") as census,
        Workers(options.workers) as pool,
    ):
        frame = Frame.of(census, pool)
        counts = frame.allocation(options.count or frame.count_for(options.precision or 0, _ASSUMED_ACCURACY))
        strata, row, column = draw(census, frame, counts, options.seed, pool).T
        names, (x, y) = np.array(census.legend(frame.codes).names), census.grid.to_world(column + 0.5, row + 0.5)
        counts = np.bincount(strata, minlength=len(names))
        table = pd.DataFrame(
            {"id": np.arange(len(x)) + 1, "x": x, "y": y, **degree_columns(census.grid.crs, x, y), "reference": ""}
            | {STRATUM: names[strata], "weight": (frame.areas / counts)[strata], STRATUM_HECTARES: frame.areas[strata]}
            | {STRATUM_CELLS: frame.sizes[strata], MAP_HECTARES: frame.areas.sum()}
        )
        _write(draft, table, census.grid.crs)
    sizes = zip(names.tolist(), counts.tolist(), frame.areas.tolist(), strict=True)
    return {
        "type": "sample",
        "path": str(options.out),
        "count": len(table),
        "strata": {name: {"points": count, "hectares": hectares} for name, count, hectares in sizes},
        "files": [str(options.out), *(str(path) for path in companions if path.exists())],
    }


def _write(path: Path, table: pd.DataFrame, crs: Any) -> None:
    """The GPX file does not name the mapped class, so that the check is blind."""
    points = geopandas.GeoDataFrame(table, geometry=geopandas.points_from_xy(table["x"], table["y"]), crs=crs)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a map in local coordinates
        write_geopackage(path, [("points", points)])
    write_csv(path.with_suffix(".csv"), table)
    if "longitude" in table:
        write_gpx(path.with_suffix(".gpx"), table.assign(name=table["id"], note=""), as_route=False)
