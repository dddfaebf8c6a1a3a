"""Class masks from rasters and polygons, on the grid of the tiles."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import IGNORED_PIXEL, Legend
from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.codes import Remapped, count_codes, own_legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.mosaic import open_mosaic
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.reading.source import Source, open_sources
from geoprep.raster.stack import require_overlap
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.suffixes import VECTOR_SUFFIXES


@dataclass(frozen=True)
class Masks:
    legend: Legend
    readers: list[Callable[[Window], np.ndarray]]

    def read(self, window: Window) -> np.ndarray:
        """uint8 (row, column). The first mask that has a class there wins."""
        layers = (read(window)[0] for read in self.readers)
        return functools.reduce(lambda first, second: np.where(first == IGNORED_PIXEL, second, first), layers)


def _is_vector(mask: Any) -> bool:
    if isinstance(mask, str | os.PathLike):
        return Path(mask).suffix.lower() in (*VECTOR_SUFFIXES, ".parquet")
    return hasattr(mask, "geometry")


@contextlib.contextmanager
def open_masks(
    masks: Sequence[Any], grid: Grid, grid_name: str, class_map: ClassMap | None, label: str | None, cache: PageCache
) -> Iterator[Masks]:
    """Polygons come before rasters, so that they can correct a map."""
    vectors = [mask for mask in masks if _is_vector(mask)]
    rasters = [mask for mask in masks if not _is_vector(mask)]
    if vectors and rasters and class_map is None:
        raise GeoprepError("Polygons and rasters together need --classes, to say which of their classes are the same.")
    if class_map and max(class_map.legend.values) >= IGNORED_PIXEL:
        raise GeoprepError(f"Masks hold codes up to 254, and {class_map.name} has {max(class_map.legend.values)}.")
    legend, readers = _polygon_readers(vectors, grid, class_map, label) if vectors else (Legend(), [])
    with contextlib.ExitStack() as opened:
        if rasters:
            sources = open_sources(rasters)
            with open_mosaic(sources) as plain:
                require_overlap(plain, grid, grid_name)
            if len(plain.band_names) > 1:
                raise GeoprepError(f"The mask {plain.name} has {len(plain.band_names)} bands. Give one band of codes.")
            class_map = class_map or _own_classes(sources, grid)
            mosaic = opened.enter_context(open_mosaic(sources, Remapped(class_map, sources, grid), cache))
            legend = class_map.legend
            readers = [*readers, Aligned(mosaic, grid, default_method(mosaic, grid)).read]
        yield Masks(legend, readers)


def _own_classes(sources: list[Source], grid: Grid) -> ClassMap:
    codes = sorted(count_codes(sources, grid))
    legend = _fitting(own_legend(sources[0], codes), sources[0].name)
    return ClassMap("of its own codes", legend, dict(zip(map(str, codes), legend.values, strict=True)))


def _fitting(legend: Legend, name: str) -> Legend:
    """Codes stay as they are if a byte holds them all; otherwise the classes are numbered from 0."""
    if not 0 < len(legend) <= IGNORED_PIXEL:
        raise GeoprepError(
            f"{name} has {len(legend):,} classes over the raster, and a mask holds 1 to 255. Check that it is the "
            "class map and not the DEM, or merge classes with --classes."
        )
    fits = min(legend.values) >= 0 and max(legend.values) < IGNORED_PIXEL
    return legend if fits else Legend.of(legend.names, None, legend.colors)


def _polygon_readers(
    vectors: list[Any], grid: Grid, class_map: ClassMap | None, label: str | None
) -> tuple[Legend, list[Callable[[Window], np.ndarray]]]:
    from geoprep.labels.encoding import encode
    from geoprep.raster.polygons import Polygons, read_polygons

    tables, names = [read_polygons(vector) for vector in vectors], []
    for table in tables:
        only = table.columns[0] if len(table.columns) == 1 else None
        column = table.column(label) if label else only or table.find("class", "label", "habitat", "landcover", "code")
        if column is None:
            raise GeoprepError(
                f"Say which column of {table.name} holds the class with --label: {listing(table.columns)}."
            )
        names.append(table.text(column))
    labels = encode(np.concatenate(names), class_map, tables[0].name)
    legend = _fitting(labels.legend, tables[0].name)
    codes = np.array([*legend.values, IGNORED_PIXEL], np.uint8)[labels.legend.indices(labels.codes)]
    parts = np.split(codes, np.cumsum([len(table) for table in tables])[:-1])
    return legend, [Polygons(table, grid, part, IGNORED_PIXEL).read for table, part in zip(tables, parts, strict=True)]
