"""The files of a map: a COG of classes or values, and companions that are named after it."""

import functools
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.labels.legend import Legend
from geoprep.raster.codes import own_legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.reading.handles import open_file
from geoprep.raster.reading.opening import open_sources
from geoprep.raster.reading.source import MAP_TAG, Source
from geoprep.raster.writing.products import Product
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.json_files import read_json
from geoprep.runtime.outputs.manifests import Manifest, manifest_beside
from geoprep.runtime.paths import as_path, is_url

if TYPE_CHECKING:
    import pandas as pd

APPLICABILITY = Legend.of(["Outside", "Inside"], colors=["#d55e00", "#dbe9f4"])
HEIGHT_BANDS = ("lowest", "highest", "coverage", "steepest")  # metres, the share with data, and degrees
GROUND_BANDS = (*HEIGHT_BANDS, "need")  # and then the features
# A map's side files, by layer. Each is NAME_layer with this ending.
_RASTERS = ("probabilities", "entropy", "set_size", "low", "high", "left_out", "applicability", "novelty", "ground")
_ENDINGS = dict.fromkeys(_RASTERS, ".tif") | {"areas": ".csv", "facts": ".json", "report": ".html", "polygons": ".gpkg"}
_MOST_GROUND_CELLS = 250_000


@dataclass(frozen=True, kw_only=True)
class MapFacts:
    """NAME_facts.json: where a map came from, and what its reader must know."""

    warnings: list[str] = field(default_factory=list)
    shares: bool = False  # its values are shares of cover
    heights_point: str = ""  # "up" if the raster or the labels show that; "nowhere" if it had no heights
    left_out: dict[str, float] = field(default_factory=dict)  # hectares, by reason
    applicable: float | None = None  # the share of the mapped ground that is inside the area of applicability
    sources: list[str] = field(default_factory=list)  # of the main raster
    options: dict[str, Any] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    samples: list[list[float]] = field(default_factory=list)  # (x, y) of some of the labels, in the map's CRS


class Map:
    """A map as `predict` returns it. It can be given wherever its path can."""

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Map {self.path}>"

    def companions(self, layers: Iterable[str] = _ENDINGS) -> list[str]:
        """The names of these layers' side files."""
        return [self.layer(name).name for name in layers if name in _ENDINGS]

    @staticmethod
    def is_at(path: PathLike) -> bool:
        if Path(path).suffix.lower() not in (".tif", ".tiff") or not as_path(path).exists():
            return False
        with open_file(str(as_path(path))) as file:
            return MAP_TAG in file.tags()

    @functools.cached_property
    def _main(self) -> Path:
        """The file that the side files lie beside. A map that was written through a link has them beside its target."""
        is_link = not is_url(self.path) and self.path.is_symlink()
        return self.path.resolve() if is_link and _side_file(self.path.resolve(), "areas").exists() else self.path

    def layer(self, name: str) -> Path:
        return self.path if name in ("classes", "values") else _side_file(self._main, name)

    def has(self, layer: str) -> bool:
        """A file that only bears the layer's name does not count."""
        manifest = Manifest.read(manifest_beside(self._main))
        return self.layer(layer).exists() and (manifest is None or self.layer(layer).name in manifest.files)

    @property
    def source(self) -> Source:
        return open_sources(str(self.path))[0]

    @property
    def legend(self) -> Legend:
        source = self.source
        return own_legend([source], sorted(source.names))

    @functools.cached_property
    def facts(self) -> MapFacts:
        """Empty for a map that was made without them."""
        return MapFacts(**read_json(self.layer("facts"))) if self.has("facts") else MapFacts()

    @property
    def holds_values(self) -> bool:
        return self.source.dtype.kind == "f"

    def areas(self) -> pd.DataFrame:
        """The counted and the expected hectares of each class; or each value's mean, and a cover's hectares."""
        import pandas as pd

        names = {"value": self.source.band_names} if self.holds_values else {"class": self.legend.names}
        return pd.read_csv(str(self.layer("areas"))).assign(**names)

    def summary(self) -> dict[str, Any]:
        source = self.source
        grid = source.grid
        return {
            "type": "map",
            "path": str(self.path),
            "width": grid.width,
            "height": grid.height,
            "cell_metres": list(grid.cell_metres),
            "synthetic": source.synthetic,
            "warnings": self.facts.warnings,
            "areas": json.loads(self.areas().to_json(orient="records")),
            "left_out": self.facts.left_out,
            "applicable": self.facts.applicable,
            "files": {name: str(self.layer(name)) for name in _ENDINGS if self.has(name)},
        }


def _side_file(main: Path, layer: str) -> Path:
    return main.with_name(f"{main.stem}_{layer}{_ENDINGS[layer]}")


def ground_shrink(grid: Grid) -> int:
    """How many map cells one cell of the ground layer spans along a side."""
    return 1 << int(np.clip(math.ceil(math.log2(grid.height * grid.width / _MOST_GROUND_CELLS) / 2), 0, 8))


def ground_product(grid: Grid, features: int) -> Product:
    """What planning needs, on a coarse grid: the heights, the share with data, the need for labels, and features."""
    bands = [*GROUND_BANDS, *(f"feature_{number + 1}" for number in range(features))]
    return Product(grid.coarsened(ground_shrink(grid)), bands, most_overviews=0)


def pooled_ground(values: np.ndarray, heights: np.ndarray, grid: Grid, cell: np.ndarray) -> np.ndarray:
    """A block of the ground layer, from the need and features of a block of `grid`.

    `heights` may be finer, and have one more row and column. `cell` is their width and height in metres.
    """

    def pooled(cells: np.ndarray, side: int, way: np.ufunc) -> np.ndarray:
        if side == 1:
            return cells
        rims = [(0, 0)] * (cells.ndim - 2) + [(0, -length % side) for length in cells.shape[-2:]]
        cells = np.pad(cells, rims, constant_values=0 if way is np.add else np.nan)
        rows = functools.reduce(way, (cells[..., start::side, :] for start in range(side)))
        return functools.reduce(way, (rows[..., start::side] for start in range(side)))

    side = ground_shrink(grid)
    own, fine = heights[:-1, :-1], side * (heights.shape[-1] - 1) // values.shape[-1]
    rises = (pooled(np.abs(step - own), fine, np.fmax) for step in (heights[:-1, 1:], heights[1:, :-1]))
    east, south = (np.nan_to_num(rise) / metres for rise, metres in zip(rises, cell, strict=True))
    coverage = pooled((~np.isnan(own)).astype(np.float32), fine, np.add) / fine**2
    known = ~np.isnan(values[0])
    with np.errstate(invalid="ignore"):
        means = pooled(np.where(known, values, 0), side, np.add) / pooled(known.astype(np.float32), side, np.add)
    extremes = pooled(own, fine, np.fmin), pooled(own, fine, np.fmax)
    return np.stack([*extremes, coverage, np.degrees(np.arctan(np.hypot(east, south))), *means], dtype=np.float32)


def with_far_rim(window: Window) -> Window:
    return window._replace(height=window.height + 1, width=window.width + 1)


def least_cell(grid: Grid, window: Window) -> np.ndarray:
    """The least width and height, in metres, of a window's cells."""
    return np.min(grid.metres_per_cell(np.array([window.top, window.bottom], float)), axis=1)
