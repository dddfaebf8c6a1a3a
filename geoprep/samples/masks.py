"""Class masks from rasters and polygons, on the grid of the tiles."""

import contextlib
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import IGNORED_PIXEL, UNLABELLED, Legend
from geoprep.raster.aligned import Aligned, default_method
from geoprep.raster.codes import Remapped, count_codes, own_legend
from geoprep.raster.grid import Grid, Window
from geoprep.raster.mosaic import open_mosaic
from geoprep.raster.reading.block_cache import PageCache
from geoprep.raster.reading.finding import RASTER_SUFFIXES
from geoprep.raster.reading.source import Source
from geoprep.raster.settling.choices import Choices
from geoprep.raster.settling.settle import Purpose, settle
from geoprep.raster.stack import require_overlap
from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.parts import split_part
from geoprep.tables.suffixes import PARQUET_SUFFIXES, VECTOR_SUFFIXES, archived_vectors

if TYPE_CHECKING:
    from geoprep.raster.polygons import Polygons
    from geoprep.tables.table import Table


@dataclass(frozen=True)
class Masks:
    legend: Legend
    raster: Aligned | None
    polygons: Polygons | None

    def read(self, window: Window) -> np.ndarray:
        """uint8 (row, column). Polygons lie on top, so that they can correct a map."""
        codes = self.raster.read(window) if self.raster else None
        if self.polygons:
            codes = self.polygons.read(window, codes)
        assert codes is not None
        return codes[0]


def _is_vector(mask: Any) -> bool:
    if not isinstance(mask, str | os.PathLike):
        return hasattr(mask, "geometry")
    file = Path(display_name(split_part(mask)[0]))
    if file.suffix.lower() in (*VECTOR_SUFFIXES, *PARQUET_SUFFIXES):
        return True
    return bool(archived_vectors(file)) and not _archives_rasters(file)


def _archives_rasters(file: Path) -> bool:
    """A raster's archive often holds its outline too."""
    with zipfile.ZipFile(file) as archive:
        return any(name.lower().endswith(RASTER_SUFFIXES) for name in archive.namelist())


@contextlib.contextmanager
def open_masks(
    masks: Sequence[Any], grid: Grid, grid_name: str, class_map: ClassMap | None, label: str | None, cache: PageCache
) -> Iterator[Masks]:
    vectors = [mask for mask in masks if _is_vector(mask)]
    rasters = [mask for mask in masks if not _is_vector(mask)]
    if label and not vectors:
        raise GeoprepError("--label names a column of polygons, and every --mask is a raster. Leave it out.")
    if vectors and rasters and class_map is None:
        raise GeoprepError("Polygons and rasters together need --classes, to say which of their classes are the same.")
    if class_map and max(class_map.legend.values) >= IGNORED_PIXEL:
        raise GeoprepError(f"Masks hold codes up to 254, and {class_map.name} has {max(class_map.legend.values)}.")
    legend, polygons = _labelled_polygons(vectors, grid, class_map, label) if vectors else (Legend(), None)
    raster = None
    with contextlib.ExitStack() as opened:
        if rasters:
            sources = settle(rasters, {}, Choices(), Purpose(classes=True))[0].sources
            with open_mosaic(sources) as plain:
                require_overlap(plain, grid, grid_name)
            if len(plain.band_names) > 1:
                raise GeoprepError(f"The mask {plain.name} has {len(plain.band_names)} bands. Give one band of codes.")
            class_map = class_map or _own_classes(sources, grid)
            mosaic = opened.enter_context(open_mosaic(sources, Remapped(class_map, sources, grid), cache))
            legend = class_map.legend
            raster = Aligned(mosaic, grid, default_method(mosaic, grid))
        yield Masks(legend, raster, polygons)


def _own_classes(sources: list[Source], grid: Grid) -> ClassMap:
    codes = sorted(count_codes(sources, grid))
    legend = _fitting(own_legend(sources, codes), sources[0].name)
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


def _labelled_polygons(
    vectors: list[Any], grid: Grid, class_map: ClassMap | None, label: str | None
) -> tuple[Legend, Polygons]:
    """A polygon without a class is left out. One whose class the map ignores hides what lies beneath it."""
    from geoprep.labels.columns import class_names
    from geoprep.labels.encoding import encode
    from geoprep.labels.measurements import measurement_sign
    from geoprep.raster.polygons import Polygons, read_polygons

    tables, parts = [read_polygons(vector) for vector in vectors], []
    for table in tables:
        column = _class_column(table, label, several=len(tables) > 1 and any(t.find(label or "") for t in tables))
        if class_map is None and (sign := measurement_sign(table, column)):
            raise GeoprepError(
                f"{table.name}: column {column!r} holds measurements, not classes ({sign}). Name the column of "
                "classes with --label, or list the codes in --classes."
            )
        parts.append(class_names(table, column, class_map))
    names = np.concatenate(parts)
    labels = encode(names, class_map, tables[0].name)
    legend = _fitting(labels.legend, tables[0].name)
    codes = np.array([*legend.values, UNLABELLED], np.int16)[labels.legend.indices(labels.codes)]
    if class_map:
        codes[(names != "") & (codes == UNLABELLED)] = IGNORED_PIXEL
    return legend, Polygons(tables, grid, codes, IGNORED_PIXEL)


def _class_column(table: Table, label: str | None, several: bool) -> str:
    """Among `several` files, one that lacks the column `label` may have its own under a usual name."""
    usual = ("class", "label", "habitat", "landcover", "code")
    if label:
        return table.find(label) or (table.find(*usual) if several else None) or table.column(label)
    column = table.columns[0] if len(table.columns) == 1 else table.find(*usual)
    if column is None:
        raise GeoprepError(f"Say which column of {table.name} holds the class with --label: {listing(table.columns)}.")
    return column
