"""Grids saved as lines of x, y and z in an order, or with gaps, that GDAL does not read."""

from pathlib import Path

import numpy as np
import pandas as pd
from affine import Affine

from geoprep.bands import Band
from geoprep.raster.grid import Grid
from geoprep.raster.reading.source import ArrayCells, Source, StoredBand
from geoprep.runtime.errors import GeoprepError

_ON_LATTICE = 0.02  # cells
_MOST_CELLS_A_POINT = 20


def from_xyz(path: str) -> Source:
    scattered = GeoprepError(f"{path} holds scattered points, not a grid. Grid it first (gdal_grid).")
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        first = file.readline()
    separator = next((mark for mark in ";," if mark in first), r"\s+")
    try:
        table = pd.read_csv(path, sep=separator, header=None, usecols=range(3), comment="#", skiprows=_titles(first))
        x, y, z = table.dropna(subset=[0, 1]).to_numpy(float).T
    except ValueError as error:
        raise GeoprepError(f"{path} cannot be read as lines of x, y and z: {error}") from None
    columns, rows = _lattice(x), _lattice(-y)
    if columns is None or rows is None:
        raise scattered
    (column, width), (row, height) = columns, rows
    shape = int(row.max()) + 1, int(column.max()) + 1
    if shape[0] * shape[1] > _MOST_CELLS_A_POINT * len(z) or len(np.unique(row * shape[1] + column)) < len(z):
        raise scattered
    cells = np.full((1, *shape), np.nan, np.float32)
    cells[0, row, column] = z
    grid = Grid(None, Affine(width, 0, x.min() - width / 2, 0, -height, y.max() + height / 2), *shape)
    stored = (StoredBand(Band("band_1", assumed=True), 0),)
    return Source(path, grid, cells.dtype, stored, ArrayCells(cells), path=str(Path(path).absolute()))


def _titles(first_line: str) -> int:
    return 1 if first_line.lstrip(" \t\"'")[:1].isalpha() else 0


def _lattice(values: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Each coordinate's place on an even axis, and the step; None if there is no such axis."""
    distinct, inverse = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return None
    gaps = np.diff(distinct)
    places = np.append(0, np.rint(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).cumsum())
    step = float(np.ptp(distinct) / places[-1])
    even = np.abs((distinct - distinct[0]) / step - places).max() <= _ON_LATTICE
    return (places.astype(np.int64)[inverse], step) if even else None
