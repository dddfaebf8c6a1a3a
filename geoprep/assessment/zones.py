"""What a map holds in each zone and under each point, from one pass over it."""

import contextlib
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.assessment.census import BLOCK, Census
from geoprep.raster.grid import Grid, Window, snapped
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.workers import Workers

if TYPE_CHECKING:
    from geoprep.raster.polygons import Polygons

MOST_ZONES = 1000
_NAME_COLUMNS = ("zone", "name", "zone_name", "label", "id")


@dataclass
class Zone:
    """The whole map has no outline."""

    outline: Polygons | None
    points: np.ndarray  # which lie in it
    hectares: Counter[int] = field(default_factory=Counter)  # by code
    cells: Counter[int] = field(default_factory=Counter)
    sums: Any = 0  # of each band's values times their hectares


def read_zones(source: Any, column: str | None, grid: Grid) -> dict[str, Polygons]:
    """Polygons of one name are one zone. Zones may overlap; those off the map are left out."""
    from geoprep.raster.polygons import Polygons, read_polygons

    table = read_polygons(source)
    Polygons(table, grid)  # refuses zones that all lie elsewhere
    texts = [name for name in table.columns if not table.is_numeric(name)]
    column = table.column(column) if column else table.find(*_NAME_COLUMNS) or (texts[0] if len(texts) == 1 else None)
    if column is None and texts:
        raise GeoprepError(f"Say which column of {table.name} names the zones with --zone-name: {listing(texts)}.")
    names = table.text(column) if column else np.arange(1, len(table) + 1).astype(str)
    if len(set(names.tolist())) > MOST_ZONES:
        raise GeoprepError(
            f"{table.name} has over {MOST_ZONES:,} zones. Name a column that groups them with --zone-name."
        )
    zones = {}
    for name in dict.fromkeys(names.tolist()):
        with contextlib.suppress(GeoprepError):
            own = replace(table, frame=table.frame[names == name], geometry=table.geometry[names == name])
            zones[name or "(no name)"] = Polygons(own, grid)
    return zones


def surveyed(
    census: Census, outlines: list[Polygons], x: np.ndarray, y: np.ndarray, pool: Workers
) -> tuple[list[Zone], np.ndarray, np.ndarray]:
    """The whole map and then each zone; which points are on the raster; and its bands there, NaN where it is blank."""
    grid = census.grid
    column, row = (
        np.floor(np.nan_to_num(snapped(axis), nan=-1).clip(-1, 2**40)).astype(np.int64) for axis in grid.to_cells(x, y)
    )
    on_grid = (column >= 0) & (column < grid.width) & (row >= 0) & (row < grid.height)
    owners = np.where(on_grid, row // BLOCK * -(-grid.width // BLOCK) + column // BLOCK, -1)
    zones = [Zone(outline, np.zeros(len(x), bool)) for outline in (None, *outlines)]
    extents = [grid.whole, *(outline.extent for outline in outlines)]
    found = np.full((len(x), len(census.raster.bands)), np.nan)

    def read(task: tuple[int, Window]) -> list[tuple[Zone, np.ndarray, np.ndarray, np.ndarray, Any]]:
        number, window = task
        block, points, parts = census.read(window), np.flatnonzero(owners == number), []
        at = row[points] - window.top, column[points] - window.left
        found[points] = np.where((block.indices[at] < len(block.codes))[:, None], block.cells[:, *at].T, np.nan)
        for zone in (zone for zone, extent in zip(zones, extents, strict=True) if window.overlap(extent)):
            inside = zone.outline.read(window)[0] > 0 if zone.outline else None
            zone.points[points] = True if inside is None else inside[at]
            cells, hectares = (part[0, 0] for part in block.areas(BLOCK, inside))
            values = block.cells if inside is None or not census.holds_values else np.where(inside, block.cells, 0)
            sums = np.nansum(values, axis=2, dtype=float) @ block.row_hectares if census.holds_values else 0
            parts.append((zone, block.codes[cells > 0], cells[cells > 0], hectares[cells > 0], sums))
        return parts

    for parts in pool.in_order(read, enumerate(census.blocks())):
        for zone, codes, cells, hectares, sums in parts:
            zone.cells.update(dict(zip(codes.tolist(), cells.tolist(), strict=True)))
            zone.hectares.update(dict(zip(codes.tolist(), hectares.tolist(), strict=True)))
            zone.sums += sums
    return zones, on_grid, found
