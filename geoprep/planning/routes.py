"""A planned route as files: GeoPackage, CSV, GPX, KML and a picture."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas
import matplotlib
import numpy as np
import pandas as pd
import shapely

from geoprep.planning.ground import Ground
from geoprep.planning.transects import Waypoints
from geoprep.planning.waters import Waters
from geoprep.raster.crs import degree_columns
from geoprep.raster.grid import Window
from geoprep.reports.basemap import Basemap
from geoprep.reports.charts import STYLE, add_key
from geoprep.reports.gallery import hillshade
from geoprep.tables.geopackages import write_geopackage
from geoprep.tables.gps_files import write_gpx, write_kml
from geoprep.tables.writing import write_csv

COMPANIONS = (".csv", ".gpx", ".kml", ".png")
LAYERS = ("transects", "transit", "waypoints")
_LEGS = {"survey": "#d55e00", "transit": "#0072b2", "home": "#009e73"}
_GROUNDS = {"land": "#c9b48a", "not to be crossed": "#c9b8d8", "too deep to survey": "#a9c7dd"}


@dataclass(frozen=True)
class Route:
    ground: Ground
    waters: Waters
    points: Waypoints
    speed: float  # metres a second

    @cached_property
    def waypoints(self) -> pd.DataFrame:
        """`leg`, `leg_m` and `least_depth_m` describe the way to each waypoint."""
        ground, places = self.ground, np.array([place for place, _ in self.points])
        kept = np.append(True, np.diff(places, axis=0).any(axis=1))
        places, legs = places[kept], np.array([leg for _, leg in self.points])[kept]
        metres, (x, y) = np.append(0, ground.metres(places[:-1], places[1:])), ground.grid.to_world(*places.T)
        column, row = places.astype(int).T
        least = [self._least_depth(start, end) for start, end in zip([places[0], *places[:-1]], places, strict=True)]
        return pd.DataFrame(
            {"waypoint": np.arange(len(places)) + 1, "x": x, "y": y, **degree_columns(ground.grid.crs, x, y)}
            | {"depth_m": ((ground.shallowest + ground.deepest)[row, column] / 2).astype(float).round(1)}
            | {"leg": legs, "leg_m": metres.round(1), "total_m": np.cumsum(metres).round(1)}
            | {"least_depth_m": np.floor(10 * np.array(least) + 1e-4) / 10}
            | {"total_min": (np.cumsum(metres) / self.speed / 60).round(1)}
        )

    def _least_depth(self, start: np.ndarray, end: np.ndarray) -> float:
        """Of every cell that the leg passes through: one lies between each two of its crossings of cell edges."""
        edges = (np.arange(np.ceil(min(ends)), max(ends)) for ends in zip(start, end, strict=True))
        crossings = [(lines - start[axis]) / (end - start)[axis] for axis, lines in enumerate(edges)]
        shares = np.unique(np.concatenate([[0, 1], *crossings]))
        column, row = (start + (shares[:-1, None] + shares[1:, None]) / 2 * (end - start)).astype(int).T
        return float(self.ground.shallowest[row, column].min())

    def totals(self) -> dict[str, float]:
        table = self.waypoints
        surveyed, metres = table["leg"] == "survey", table["leg_m"]
        return {
            "transects": int(surveyed.sum()),
            "survey_km": round(float(metres[surveyed].sum()) / 1000, 4),
            "transit_km": round(float(metres[~surveyed].sum()) / 1000, 4),
            "hours": round(float(metres.sum()) / self.speed / 3600, 3),
            "least_depth_m": float(table["least_depth_m"].min()),
            "share_cut_off": round(self.waters.cut_off, 4),
        }

    def write(self, path: Path) -> None:
        table, crs = self.waypoints, self.ground.grid.crs
        places, legs = table[["x", "y"]].to_numpy(), table[1:]
        lines = geopandas.GeoDataFrame(
            {"to_waypoint": legs["waypoint"], "length_m": legs["leg_m"], "least_depth_m": legs["least_depth_m"]},
            geometry=shapely.linestrings(np.stack([places[:-1], places[1:]], axis=1)),
            crs=crs,
        )
        layers = {"transects": lines[legs["leg"] == "survey"], "transit": lines[legs["leg"] != "survey"]}
        layers["waypoints"] = geopandas.GeoDataFrame(table, geometry=shapely.points(places), crs=crs)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a map in local coordinates
            write_geopackage(path, layers.items())
        write_csv(path.with_suffix(".csv"), table)
        if "longitude" in table:
            named = table.assign(name=table["waypoint"].map("WP{:03}".format), note=table["leg"])
            write_gpx(path.with_suffix(".gpx"), named, as_route=True)
            write_kml(path.with_suffix(".kml"), named)
        with matplotlib.rc_context(STYLE):
            self._draw(path.with_suffix(".png"))

    def _surroundings(self) -> Window:
        """The cells to draw: the route's, and half its extent on each side."""
        grid = self.ground.grid
        cells = np.array(grid.to_cells(self.waypoints["x"].to_numpy(), self.waypoints["y"].to_numpy())).astype(int)
        (left, top), (width, height) = cells.min(axis=1).tolist(), np.ptp(cells, axis=1).tolist()
        return grid.whole.overlap(Window(top, left, height, width).grown(max(width, height, 30) // 2)) or grid.whole

    def _draw(self, path: Path) -> None:
        ground, waters, table = self.ground, self.waters, self.waypoints
        around = self._surroundings()
        grid, heights = ground.grid.cut(around), around.of(-(ground.shallowest + ground.deepest) / 2)
        backdrop = Basemap(grid, hillshade(heights, grid.cell_metres))
        figure, axes = backdrop.axes()
        kinds = around.of(np.select([ground.shallowest <= 0, ~waters.passable, ~waters.surveyable], range(3), -1))
        barred = np.ma.masked_where((kinds < 0) | np.isnan(heights), kinds)
        colors = matplotlib.colors.ListedColormap(list(_GROUNDS.values()))
        backdrop.draw(axes, barred, cmap=colors, vmin=0, vmax=2, alpha=0.7, interpolation="nearest")
        places = table[["x", "y"]].to_numpy()
        for number, leg in enumerate(table["leg"][1:]):
            axes.plot(*places[number : number + 2].T, "-" if leg == "survey" else "--", color=_LEGS[leg], linewidth=1.8)
        axes.plot(*places[0], "o", color="black")
        for number, place in enumerate(places[:60], 1):
            axes.annotate(str(number), place, (3, 3), textcoords="offset points", size=7)
        title = "{transects} transects: {survey_km:.2f} km of survey, {transit_km:.2f} km of transit, {hours:.1f} h"
        axes.set_title(title.format(**self.totals()) + (" (synthetic)" if ground.synthetic else ""), size=9)
        shown = {name: color for number, (name, color) in enumerate(_GROUNDS.items()) if (barred == number).any()}
        add_key(figure, {leg: color for leg, color in _LEGS.items() if leg in set(table["leg"])} | shown)
        figure.savefig(path, dpi=150, bbox_inches="tight", metadata={"Software": None})
