"""A generated reef with AUV dives over it.

Depth and roughness separate reef from sediment. Within each, habitats differ in the shape of their texture (waves,
mounds or hollows; knobs or gullies), whose height and size vary from place to place whatever the habitat.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from geoprep.labels.legend import Legend
from geoprep.raster.crs import Reprojection, parse_crs
from geoprep.raster.grid import Grid
from geoprep.synthetic.files import write_synthetic
from geoprep.synthetic.noise import bumps, field, smoothstep, standardised
from geoprep.synthetic.seabed_photos import write_photos

HABITATS = Legend.of(["Sand", "Sand waves", "Burrowed mud", "Boulders", "Kelp reef", "Sponge reef"])
SAND, WAVES, BURROWS, BOULDERS, KELP, SPONGE = range(6)
_CELL = 2.0
_CORNER = (602_000.0, 5_232_000.0)
_WRONG_LABELS = 0.04


@dataclass(frozen=True)
class Reef:
    grid: Grid
    depth: np.ndarray  # metres, negative down, NaN in gaps
    habitat: np.ndarray  # the true class of every cell
    dives: pd.DataFrame  # image, dive, longitude, latitude, habitat (a few are wrong), truth

    def visit(self, points: pd.DataFrame) -> pd.DataFrame:
        """The table that `geoprep sample` wrote, with the true habitat in its column `reference`."""
        column, row = np.floor(self.grid.to_cells(points["x"].to_numpy(), points["y"].to_numpy())).astype(int)
        return points.assign(reference=np.array(HABITATS.names)[self.habitat[row, column]])

    def write(self, folder: Path, photos: bool = False) -> None:
        """Write bathymetry.tif, dives.csv, truth.tif and, on request, photos/."""
        folder.mkdir(parents=True, exist_ok=True)
        write_synthetic(folder / "bathymetry.tif", self.grid, self.depth, "depth")
        write_synthetic(folder / "truth.tif", self.grid, self.habitat, "habitat", HABITATS)
        self.dives.drop(columns="truth").to_csv(folder / "dives.csv", index=False, float_format="%.8f")
        if photos:
            paths = [folder / "photos" / dive / image for dive, image in self.dives[["dive", "image"]].to_numpy()]
            write_photos(paths, self.dives["truth"].to_numpy(), seed=len(paths))


def generate_reef(size: int = 1024, dives: int = 8, spacing: float = 4.0, seed: int = 0) -> Reef:
    """A square reef of `size` cells of 2 m, with a labelled position every `spacing` metres along each dive."""
    random = np.random.default_rng(seed)
    west, north = _CORNER
    grid = Grid.covering(parse_crs(32755), (west, north - size * _CELL, west + size * _CELL, north), (_CELL, _CELL))
    depth, habitat = _seabed(random, (size, size))
    depth[_gaps(random, (size, size))] = np.nan
    tracks = [_dive(random, grid, habitat, number, dives, spacing) for number in range(dives)]
    return Reef(grid, depth, habitat, pd.concat(tracks, ignore_index=True))


def _seabed(random: np.random.Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    row, column = np.indices(shape, np.float32)
    shelf = -22 - 30 * (column + 0.4 * row) / shape[1] + 2.5 * field(random, shape, 300, 2)
    rock = field(random, shape, 130, 4)
    outcrop = smoothstep(rock, 0.4, 0.55)
    base = shelf + outcrop * (0.8 + 2.5 * smoothstep(rock, 0.4, 2.0))

    sediments = np.argmax([field(random, shape, 110, 2) for _ in range(4)], axis=0)
    shallow = standardised(base) + 1.5 * field(random, shape, 110, 2)
    reef = np.where(shallow > np.median(shallow[outcrop > 0.5]), KELP, SPONGE)
    habitat = np.where(outcrop > 0.5, reef, sediments).astype(np.uint8)

    coarse = smoothstep(field(random, shape, 70), -0.6, 0.6)

    def sized(make_fine: np.ndarray, make_coarse: np.ndarray) -> np.ndarray:
        return np.sqrt(1 - coarse) * make_fine + np.sqrt(coarse) * make_coarse

    phase = (0.8 * column + 0.45 * row + 22 * field(random, shape, 120) + 1.1 * field(random, shape, 9)) * 2 * np.pi
    crags = [standardised(np.abs(field(random, shape, length))) for length in (5, 9, 5, 9)]
    textures = {
        SAND: sized(field(random, shape, 3.5), field(random, shape, 5)),
        WAVES: 1.4 * sized(np.sin(phase / 7), np.sin(phase / 11)),
        BURROWS: -sized(bumps(random, shape, 0.02, 1.1), bumps(random, shape, 0.01, 1.7)),
        BOULDERS: sized(bumps(random, shape, 0.02, 1.1), bumps(random, shape, 0.01, 1.7)),
        KELP: -2.5 * sized(crags[0], crags[1]),
        SPONGE: 2.5 * sized(crags[2], crags[3]),
    }
    texture = sum(
        cv2.GaussianBlur((habitat == code).astype(np.float32), (0, 0), 1.5) * t for code, t in textures.items()
    )
    height = 0.12 * np.exp(0.45 * field(random, shape, 60))
    # Sounding noise grows towards the edge of each multibeam swath.
    noise = (0.012 + 0.03 * np.abs(row / 45 % 2 - 1) ** 3) * random.standard_normal(shape, np.float32)
    return (base + height * texture + noise).astype(np.float32), habitat


def _gaps(random: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Holes, slivers between swaths, and a ragged edge to the survey."""
    row, column = np.indices(shape)
    holes = field(random, shape, 30, 2) > 2.9
    slivers = (row % 90 < 2) & (field(random, shape, 60) > 1.3)
    return holes | slivers | (column + row < shape[0] * (0.16 + 0.03 * field(random, shape, 50, 2)))


def _dive(
    random: np.random.Generator, grid: Grid, habitat: np.ndarray, number: int, count: int, spacing: float
) -> pd.DataFrame:
    """Alternately mown lines and a zigzag. Dives start round the reef and overlap their neighbours."""
    legs = np.linspace(-1, 1, 4)
    if number % 2:
        corners = np.column_stack([np.linspace(-1.2, 1.2, 6), np.resize([-0.9, 0.9], 6)])
    else:
        corners = np.column_stack([np.repeat(legs, 2), np.resize([-1, 1, 1, -1], 8)])
    heading, bearing = random.uniform(0, np.pi), 2 * np.pi * number / count
    turn = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
    centre = 0.5 + (0.28 if number % 4 else 0.17) * np.array([np.cos(bearing), np.sin(bearing)])
    waypoints = np.clip(centre + 0.15 * corners @ turn, 0.02, 0.98) * grid.width
    travelled = np.append(0, np.cumsum(np.hypot(*np.diff(waypoints, axis=0).T)))
    along = np.arange(0, travelled[-1], spacing / _CELL)
    column, row = (np.interp(along, travelled, axis) + 0.6 * np.sin(along / 23 + axis[0]) for axis in waypoints.T)
    seen = habitat[row.astype(int), column.astype(int)]
    labels = np.where(random.random(len(seen)) < _WRONG_LABELS, random.integers(len(HABITATS), size=len(seen)), seen)
    longitude, latitude = Reprojection(grid.crs, parse_crs(4326))(*grid.to_world(column, row))
    dive = f"dive_{number + 1:02}"
    return pd.DataFrame(
        {
            "image": [f"{dive}_{frame:05}.jpg" for frame in range(len(along))],
            "dive": dive,
            "longitude": longitude,
            "latitude": latitude,
            "habitat": np.array(HABITATS.names)[labels],
            "truth": seen,
        }
    )
