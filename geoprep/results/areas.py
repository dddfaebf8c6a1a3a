"""The area of each class of a map, counted and expected; or the mean of each of its values."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from geoprep.limits import LEFT_OUT
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.handles import Handles
from geoprep.results.map import Map
from geoprep.runtime.jit import kernel
from geoprep.runtime.workers import Workers


@dataclass
class Areas:
    """Hectares, added up block by block from a map's layers."""

    of: Map
    cells: np.ndarray = field(init=False)  # by code
    counted: np.ndarray = field(init=False)
    applicable: np.ndarray = field(init=False)
    expected: np.ndarray | float = 0  # by band of the probabilities or values
    left_out: np.ndarray = field(default_factory=lambda: np.zeros(256))

    def __post_init__(self) -> None:
        self.cells, self.counted, self.applicable = np.zeros((3, 1 << 16))

    @classmethod
    def measured(cls, of: Map, pool: Workers) -> Areas:
        areas, grid = cls(of), of.source.grid
        main = "values" if of.holds_values else "classes"
        names = [main, *(name for name in ("probabilities", "applicability", "left_out") if of.has(name))]
        with contextlib.closing(Handles()) as handles:

            def read(block: Window) -> tuple[Window, dict[str, np.ndarray]]:
                layers = {}
                for name in names:
                    with handles.borrow(str(of.layer(name))) as file:
                        layers[name] = file.read(window=block.ranges)
                return block, layers

            for block, layers in pool.in_order(read, list(grid.whole.blocks(512, 2048))):
                areas._add(row_hectares(grid, block), layers)
        return areas

    def _add(self, hectares: np.ndarray, layers: dict[str, np.ndarray]) -> None:
        estimates = layers.get("values", layers.get("probabilities"))
        if estimates is not None:
            self.expected = self.expected + np.nansum(estimates, axis=2, dtype=float) @ hectares
        codes = np.isnan(layers["values"][0]).view(np.uint8) if "values" in layers else layers["classes"][0]
        self.cells += tally(codes, np.ones(len(codes)), len(self.cells))
        self.counted += tally(codes, hectares, len(self.cells))
        if "applicability" in layers:
            self.applicable += tally(codes, hectares, len(self.cells), layers["applicability"][0] == 1)
        if "left_out" in layers:
            self.left_out += tally(layers["left_out"][0], hectares, len(self.left_out))

    @property
    def _codes(self) -> list[int]:
        return [0] if self.of.holds_values else list(self.of.legend.values)

    @property
    def mapped(self) -> float:
        return float(self.counted[self._codes].sum())

    @property
    def applicable_share(self) -> float | None:
        judged = self.mapped and self.of.has("applicability")
        return float(self.applicable[self._codes].sum() / self.mapped) if judged else None

    @property
    def hectares_left_out(self) -> dict[str, float]:
        reasons = zip(LEFT_OUT.names, self.left_out[list(LEFT_OUT.values)].round(4).tolist(), strict=True)
        return {reason: hectares for reason, hectares in reasons if hectares}

    def table(self, mean_errors: Mapping[str, list[float] | None], shares: bool) -> pd.DataFrame:
        """`mean_errors` are the run's: for each name, how far its true mean may lie from its mean estimate."""
        whole, legend = max(self.mapped, 1e-12), self.of.legend
        names = self.of.source.band_names if self.of.holds_values else legend.names
        errors = np.array([mean_errors.get(name) or [np.nan, np.nan] for name in names])
        means = self.expected / whole + np.array(
            [np.zeros(len(names)), np.minimum(errors[:, 0], 0), np.maximum(errors[:, 1], 0)]
        )
        expected = dict(
            zip(
                ("expected_hectares", "expected_low", "expected_high"), (whole * means.clip(0, 1)).round(4), strict=True
            )
        )
        if self.of.holds_values:
            columns = zip(("mean", "mean_low", "mean_high"), means.clip(0, 1) if shares else means, strict=True)
            return pd.DataFrame({"value": names, **dict(columns), **(expected if shares else {})})
        codes = self._codes
        table = {"code": codes, "class": names, "cells": self.cells[codes].astype(int)}
        table |= {"hectares": self.counted[codes].round(4), "share": (self.counted[codes] / whole).round(6)}
        if self.of.has("applicability"):
            table["hectares_applicable"] = self.applicable[codes].round(4)
        return pd.DataFrame(table | (expected if self.of.has("probabilities") else {}))


def row_hectares(grid: Grid, block: Window) -> np.ndarray:
    """The area of one cell in each row."""
    width, height = grid.metres_per_cell(np.arange(block.top, block.bottom) + 0.5)
    return width * height / 1e4


def tally(codes: np.ndarray, row_areas: np.ndarray, size: int, where: np.ndarray | None = None) -> np.ndarray:
    """The area of each code below `size`."""
    totals = np.zeros(size)
    _tally(codes, np.ones(codes.shape, bool) if where is None else where, row_areas, totals)
    return totals


@kernel
def _tally(codes: np.ndarray, where: np.ndarray, row_areas: np.ndarray, totals: np.ndarray) -> None:
    for i in range(codes.shape[0]):
        for j in range(codes.shape[1]):
            totals[codes[i, j]] += row_areas[i] * where[i, j]
