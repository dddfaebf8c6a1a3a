"""A generated piece of Sweden: DEM tiles in longitude and latitude, and land cover with NMD codes in EPSG:3006."""

from pathlib import Path

import cv2
import numpy as np

from geoprep.raster.crs import Reprojection, parse_crs
from geoprep.raster.grid import Grid
from geoprep.synthetic.files import write_synthetic
from geoprep.synthetic.noise import field, smoothstep

_CELL, _WEST, _NORTH = 20.0, 560_000.0, 6_700_000.0
_ARC_SECOND = 1 / 3600


def write_country(folder: Path, size: int = 1100, seed: int = 0) -> None:
    """Write landcover.tif, `size` cells of 20 m square, and four tiles in dem/ that lie within it."""
    heights, cover = landscape(np.random.default_rng(seed), (size, size))
    grid = Grid.covering(parse_crs(3006), (_WEST, _NORTH - size * _CELL, _WEST + size * _CELL, _NORTH), (_CELL, _CELL))
    (folder / "dem").mkdir(parents=True, exist_ok=True)
    write_synthetic(folder / "landcover.tif", grid, cover, "land cover")
    west, south, east, north = grid.bounds_in(parse_crs(4326))
    margin_x, margin_y = 0.03 * (east - west), 0.03 * (north - south)
    inner = (west + margin_x, south + margin_y, east - margin_x, north - margin_y)
    degrees = Grid.covering(parse_crs(4326), inner, (2 * _ARC_SECOND, _ARC_SECOND))
    for number, window in enumerate(degrees.whole.blocks(degrees.height // 2 + 1, degrees.width // 2 + 1)):
        tile = degrees.cut(window)
        row, column = np.indices((tile.height, tile.width)) + 0.5
        u, v = grid.to_cells(*Reprojection(tile.crs, grid.crs)(*tile.to_world(column, row)))
        cells = cv2.remap(heights, (u - 0.5).astype(np.float32), (v - 0.5).astype(np.float32), cv2.INTER_LINEAR)
        write_synthetic(folder / "dem" / f"tile_{number + 1}.tif", tile, cells, "elevation")


def landscape(random: np.random.Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Surface heights in metres, and NMD codes that follow them: lakes and bogs in hollows, farms on the flats."""
    hills = field(random, shape, 170, 5)
    ground = 120 + 22 * hills * (0.35 + 0.65 * smoothstep(hills, -0.6, 0.8))
    slope = np.hypot(*np.gradient(cv2.GaussianBlur(ground, (0, 0), 2), _CELL))
    hollow = cv2.GaussianBlur(ground, (0, 0), 20) - ground
    luck = [field(random, shape, length, 2) for length in (40, 25, 30, 12, 45)]
    cover = (111 + np.digitize(luck[1], [-1, -0.4, 0, 0.4, 0.9, 1.4])).astype(np.uint8)
    cover[luck[3] > 1.5] = 118
    wet = (hollow + 0.6 * luck[2] > 1.6) & (slope < 0.06)
    cover[wet] += 10
    cover[wet & (slope + 0.008 * luck[1] < 0.025)] = 2
    lowland = (hills + 0.35 * luck[0] < -0.45) & (slope < 0.05) & ~wet
    cover[lowland] = np.where(luck[2] > 1.1, 42, 3)[lowland]
    cover[hills + 0.2 * luck[2] > 2.0] = 41
    town = lowland & (luck[4] > 1.0)
    cover[town] = random.choice([51, 52, 53], town.sum())
    level = float(np.percentile(ground, 9))
    cover[ground < level] = 61
    trees = (cover > 110) & (cover % 10 != 8)
    canopy = trees * (2.5 + 0.9 * field(random, shape, 2.5)) + (cover == 51) * 4.0
    noise = 0.35 * field(random, shape, 2)
    return np.where(cover == 61, level, ground + canopy + noise).astype(np.float32), cover
