"""A planned route as files: GeoPackage, CSV, GPX and a picture."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import geopandas
import matplotlib
import numpy as np
import pandas as pd
import shapely

from geoprep.planning.ground import Ground
from geoprep.planning.transects import Limits
from geoprep.raster.crs import Reprojection, parse_crs
from geoprep.reports.basemap import Basemap
from geoprep.reports.charts import STYLE, add_key
from geoprep.reports.gallery import hillshade
from geoprep.tables.geopackages import write_geopackage
from geoprep.tables.writing import write_csv

COMPANIONS = (".csv", ".gpx", ".png")
LAYERS = ("transects", "transit", "waypoints")
_COLORS = {"survey": "#d55e00", "transit": "#0072b2", "out of bounds": "#c9b8d8"}


@dataclass(frozen=True)
class Route:
    ground: Ground
    limits: Limits
    transects: np.ndarray

    @cached_property
    def waypoints(self) -> pd.DataFrame:
        """`leg` and `leg_m` describe the way to each waypoint."""
        first = np.empty((0, 2)) if self.limits.start is None else self.limits.start[None]
        places = np.vstack([first, self.transects.reshape(-1, 2)])
        legs = np.array(["start"] * len(first) + ["transit", "survey"] * len(self.transects), object)
        legs[0], metres = "start", np.append(0, self.ground.metres(places[:-1], places[1:]))
        kept, grid = (metres > 0) | (legs == "start"), self.ground.grid
        places, (x, y) = places[kept], grid.to_world(*places[kept].T)
        table = {"waypoint": np.arange(kept.sum()) + 1, "x": x, "y": y}
        if grid.crs:
            longitude, latitude = Reprojection(grid.crs, parse_crs(4326))(x, y)
            table |= {"longitude": (longitude + 180) % 360 - 180, "latitude": latitude}
        column, row = np.floor(places).astype(int).T
        on_map = (column >= 0) & (column < grid.width) & (row >= 0) & (row < grid.height)
        depth = np.where(on_map, np.mean(self.ground.depths, axis=0)[row * on_map, column * on_map], np.nan)
        lengths = {"leg_m": metres[kept].round(1), "total_m": np.cumsum(metres[kept]).round(1)}
        return pd.DataFrame(table | {"depth_m": depth.astype(float).round(1), "leg": legs[kept], **lengths})

    def totals(self) -> dict[str, float]:
        legs, metres = self.waypoints["leg"], self.waypoints["leg_m"]
        kilometres = {f"{leg}_km": round(float(metres[legs == leg].sum()) / 1000, 4) for leg in ("survey", "transit")}
        return {"transects": len(self.transects), **kilometres}

    def write(self, path: Path) -> None:
        table, crs = self.waypoints, self.ground.grid.crs
        places = table[["x", "y"]].to_numpy()
        lines = geopandas.GeoDataFrame(
            {"to_waypoint": table["waypoint"][1:], "length_m": table["leg_m"][1:]},
            geometry=shapely.linestrings(np.stack([places[:-1], places[1:]], axis=1)),
            crs=crs,
        )
        layers = {
            name: lines[table["leg"][1:] == leg] for name, leg in (("transects", "survey"), ("transit", "transit"))
        }
        layers["waypoints"] = geopandas.GeoDataFrame(table, geometry=shapely.points(places), crs=crs)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about a map in local coordinates
            write_geopackage(path, layers.items())
        write_csv(path.with_suffix(".csv"), table)
        if crs:
            self._write_gpx(path.with_suffix(".gpx"))
        with matplotlib.rc_context(STYLE):
            self._draw(path.with_suffix(".png"))

    def _write_gpx(self, path: Path) -> None:
        root = ElementTree.Element("gpx", version="1.1", creator="geoprep", xmlns="http://www.topografix.com/GPX/1/1")
        route = ElementTree.Element("rte")
        for parent, tag in ((root, "wpt"), (route, "rtept")):
            for point in self.waypoints.itertuples():
                element = ElementTree.SubElement(parent, tag, lat=f"{point.latitude:.8f}", lon=f"{point.longitude:.8f}")
                ElementTree.SubElement(element, "name").text = f"WP{point.waypoint:03}"
                ElementTree.SubElement(element, "desc").text = str(point.leg)
        root.append(route)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)

    def _draw(self, path: Path) -> None:
        ground, table = self.ground, self.waypoints
        backdrop = Basemap(ground.grid, hillshade(-np.mean(ground.depths, axis=0), ground.grid.cell_metres))
        figure, axes = backdrop.axes()
        barred = np.ma.masked_equal(~self.limits.surveyable & (ground.coverage == 1), False)
        backdrop.draw(axes, barred, cmap=matplotlib.colors.ListedColormap([_COLORS["out of bounds"]]), alpha=0.7)
        places = table[["x", "y"]].to_numpy()
        for number, leg in enumerate(table["leg"][1:]):
            axes.plot(*places[number : number + 2].T, "-" if leg == "survey" else "--", color=_COLORS[leg], linewidth=2)
        axes.plot(*places[0], "o", color="black")
        for number, place in enumerate(places[:60], 1):
            axes.annotate(str(number), place, (3, 3), textcoords="offset points", size=7)
        axes.autoscale()
        title = "{transects} transects: {survey_km:.2f} km of survey, {transit_km:.2f} km of transit".format(
            **self.totals()
        )
        axes.set_title(title + " (synthetic)" * ground.synthetic, size=9)
        add_key(figure, _COLORS)
        figure.savefig(path, dpi=150, bbox_inches="tight", metadata={"Software": None})
