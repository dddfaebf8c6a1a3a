"""The area of each class of a map."""

import contextlib

import numpy as np
import pandas as pd
import rasterio

from geoprep.results.map import Map
from geoprep.runtime.jit import kernel
from geoprep.tables.writing import write_csv


@kernel
def _tally(codes: np.ndarray, inside: np.ndarray, row_areas: np.ndarray, out: np.ndarray) -> None:
    """Add cells, area and area inside the area of applicability to each code's row of `out`."""
    for i in range(codes.shape[0]):
        for j in range(codes.shape[1]):
            totals = out[codes[i, j]]
            totals[0] += 1
            totals[1] += row_areas[i]
            totals[2] += row_areas[i] * (inside[i, j] == 1)


def write_areas(of: Map) -> None:
    grid, legend, judged = of.source.grid, of.legend, of.has("applicability")
    totals = np.zeros((1 << 16, 3))
    with contextlib.ExitStack() as opened:
        files = [
            opened.enter_context(rasterio.open(of.layer(name))) for name in ("classes", "applicability")[: 1 + judged]
        ]
        for block in grid.whole.blocks(512, 8192):
            cells = [file.read(1, window=block.ranges) for file in files]
            width, height = grid.metres_per_cell(np.arange(block.top, block.bottom) + 0.5)
            _tally(cells[0], cells[-1], width * height / 1e4, totals)
    counts, hectares, inside = totals[list(legend.values)].T
    table = {"code": legend.values, "class": legend.names, "cells": counts.astype(int), "hectares": hectares.round(4)}
    table["share"] = (hectares / max(hectares.sum(), 1e-12)).round(6)
    write_csv(of.layer("areas"), pd.DataFrame(table | ({"hectares_applicable": inside.round(4)} if judged else {})))
