"""Find the positions in a table and bring them into a raster's CRS."""

from dataclasses import dataclass, replace

import numpy as np
from pyproj import CRS

from geoprep.raster.crs import Reprojection, ballpark_notes, crs_name, parse_crs
from geoprep.raster.grid import Grid, describe_bounds
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.progress import log
from geoprep.survey.angles import are_angles, read_degrees
from geoprep.tables.table import Table

_LONGITUDES = ("longitude", "lon", "long", "lng", "decimalLongitude", "pose.lon")
_LATITUDES = ("latitude", "lat", "decimalLatitude", "pose.lat")
_EASTINGS = ("easting", "eastings", "x", "east", "utm_x", "utm_e", "utm_easting", "point_x", "x_coord")
_NORTHINGS = ("northing", "northings", "y", "north", "utm_y", "utm_n", "utm_northing", "point_y", "y_coord")
COORDINATE_COLUMNS = (*_LONGITUDES, *_LATITUDES, *_EASTINGS, *_NORTHINGS)
_MOST_DISAGREEMENT = 1000  # between a table's two positions, in the CRS's units


@dataclass(frozen=True)
class Positions:
    """A table's own coordinates. Without a CRS they are taken to be in the raster's."""

    table: str
    x: np.ndarray
    y: np.ndarray
    crs: CRS | None
    origin: str

    def on(self, grid: Grid, raster: str) -> tuple[np.ndarray, np.ndarray]:
        if self.crs is None:
            return grid.wrapped(self.x), self.y
        if grid.crs is not None:
            x, y = Reprojection(self.crs, grid.crs)(self.x, self.y)
            return grid.wrapped(x), y
        if self.crs.is_geographic and could_be_degrees(grid.bounds):
            west, _, east, _ = grid.bounds
            return self.x - 360 * np.rint((self.x - (west + east) / 2) / 360), self.y
        raise GeoprepError(
            f"{raster} has no CRS ({describe_bounds(grid.bounds)}), so points in {crs_name(self.crs)} cannot be "
            "placed on it. Give its CRS with --raster-crs, or give the points in its own coordinates."
        )

    def apart_from_first(self, owners: np.ndarray) -> np.ndarray:
        """Which rows lie elsewhere than the first row with the same owner. Owners are numbered from 0."""
        first = np.unique(owners, return_index=True)[1][owners]
        return (np.abs(self.x - self.x[first]) > 0) | (np.abs(self.y - self.y[first]) > 0)

    def shared_among(self, owners: np.ndarray) -> Positions:
        """Rows without coordinates take those of their owner, if all its other rows agree."""
        known = np.isfinite(self.x + self.y)
        if known.all():
            return self
        x, y = np.full((2, owners.max() + 1), np.nan)
        x[owners[known]], y[owners[known]] = self.x[known], self.y[known]
        x[owners[known & ((self.x != x[owners]) | (self.y != y[owners]))]] = np.nan
        return replace(self, x=np.where(known, self.x, x[owners]), y=np.where(known, self.y, y[owners]))

    def swapped(self) -> Positions:
        return Positions(self.table, self.y, self.x, self.crs, self.origin)

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        return np.nanmin(self.x), np.nanmin(self.y), np.nanmax(self.x), np.nanmax(self.y)

    @property
    def summary(self) -> str:
        system = crs_name(self.crs) if self.crs else "the raster's CRS, since --crs was not given"
        return f"{self.origin}, taken to be in {system}"

    def notes(self, grid: Grid) -> list[str]:
        middle = (float(np.nanmedian(axis)) for axis in (self.x, self.y))
        return [f"Positions are {self.summary}.", *ballpark_notes(self.crs, grid.crs, *middle)]


def could_be_degrees(bounds: tuple[float, ...]) -> bool:
    west, south, east, north = bounds
    return max(-south, north) <= 91 and west >= -361 and east <= 361


def read_positions(table: Table, x: str | None = None, y: str | None = None, crs: object = None) -> Positions:
    if (x is None) != (y is None):
        raise GeoprepError("Give --x and --y together.")
    given = parse_crs(crs)
    if x is None and table.geometry is not None:
        return _from_geometry(table, given)
    degrees = table.find(*_LONGITUDES), table.find(*_LATITUDES)
    if x is None or y is None:
        pairs = [pair for pair in (degrees, (table.find(*_EASTINGS), table.find(*_NORTHINGS))) if all(pair)]
        if len(pairs) == 2:
            return _choose(table, list(map(str, pairs[0])), list(map(str, pairs[1])), given)
        if not pairs:
            raise GeoprepError(
                f"{table.name} has no coordinate columns that geoprep knows. Name them with --x and --y. "
                f"Its columns are: {listing(table.columns)}."
            )
        x, y = str(pairs[0][0]), str(pairs[0][1])
    x, y = table.column(x), table.column(y)
    if (y, x) == degrees:
        raise GeoprepError(f"--x {x} and --y {y} are swapped: x is the longitude and y the latitude.")
    if crs is None and ((x, y) == degrees or (are_angles(table, x) and are_angles(table, y))):
        given = parse_crs("EPSG:4326")
    east, north = read_degrees(table, x, y) if given and given.is_geographic else (table.numbers(x), table.numbers(y))
    return _checked(Positions(table.name, east, north, given, f"columns {x!r} and {y!r}"))


def has_positions(table: Table, x: str | None = None, y: str | None = None) -> bool:
    if x and y:
        return bool(table.find(x) and table.find(y))
    pairs = ((_LONGITUDES, _LATITUDES), (_EASTINGS, _NORTHINGS))
    return table.geometry is not None or any(table.find(*east) and table.find(*north) for east, north in pairs)


def _choose(table: Table, degrees: list[str], metres: list[str], given: CRS | None) -> Positions:
    """Vehicles log local northings beside their latitudes, so --crs fits them only if the two agree."""
    if (table.text(degrees[0]) == "").all():
        return read_positions(table, metres[0], metres[1], given)
    if given is None or given.is_geographic:
        return read_positions(table, degrees[0], degrees[1], given)
    by_degrees = read_positions(table, degrees[0], degrees[1])
    by_metres = read_positions(table, metres[0], metres[1], given)
    x, y = Reprojection(by_degrees.crs, given)(by_degrees.x, by_degrees.y)
    if np.nanmedian(np.hypot(x - by_metres.x, y - by_metres.y)) >= _MOST_DISAGREEMENT:
        raise GeoprepError(
            f"{table.name}: in {crs_name(given)}, {by_metres.origin} lie far from {by_degrees.origin}. Leave out "
            "--crs to use the degrees, or name the columns to use with --x and --y."
        )
    return by_metres


def _from_geometry(table: Table, given: CRS | None) -> Positions:
    import shapely

    shapes = table.geometry.to_numpy()
    present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    single = shapely.get_num_coordinates(shapes) == 1
    if (present & ~single).any():
        kind = shapes[present & ~single][0].geom_type
        raise GeoprepError(f"{table.name} holds {kind} shapes, not single points. Convert them to points first.")
    coordinates = np.full((len(shapes), 2), np.nan)
    coordinates[single] = shapely.get_coordinates(shapes[single])
    own = parse_crs(table.geometry.crs)
    if given and own and not given.equals(own, ignore_axis_order=True):
        log.warning("%s says that it is in %s; using --crs %s instead.", table.name, crs_name(own), crs_name(given))
    return _checked(Positions(table.name, coordinates[:, 0], coordinates[:, 1], given or own, "the points' geometry"))


def _checked(positions: Positions) -> Positions:
    known = np.isfinite(positions.x) & np.isfinite(positions.y)
    if not known.any():
        raise GeoprepError(f"{positions.table} has no rows with coordinates in {positions.origin}.")
    x, y = np.median(np.abs(positions.x[known])), np.median(np.abs(positions.y[known]))
    if positions.crs and positions.crs.is_geographic and (x > 360 or y > 90):
        remedy = (
            "Longitude and latitude look swapped; exchange the two headers."
            if x <= 90 and y <= 360
            else "They look like metres; give their CRS with --crs."
        )
        raise GeoprepError(
            f"{positions.table}: {positions.origin} should be degrees but span {describe_bounds(positions.bounds)}. "
            + remedy
        )
    return positions
