"""GIS files: opening the very file that was named, and choosing its layer."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.progress import log
from geoprep.tables.geopackages import URL_SYNTAX
from geoprep.tables.suffixes import archived_vectors
from geoprep.tables.table import Table, named_part, table_of

type Shape = Literal["Point", "Polygon"]
_KML_SUFFIXES = (".kml", ".kmz")


def read_layers(name: str, path: Path, part: str | None, shape: Shape | None) -> list[Table]:
    """The layer called `part`; else those that hold this shape; else all that are not empty.

    A KML file's folders are one table, with the column `folder`.
    """
    import pyogrio

    with _for_gdal(path) as dataset:
        kinds = {str(layer): kind or "" for layer, kind in pyogrio.list_layers(dataset)}
        if not kinds:
            raise GeoprepError(f"{name} is empty.")

        def read(layers: list[str]) -> list[Table]:
            frames = {layer: pyogrio.read_dataframe(dataset, layer=layer, on_invalid="fix") for layer in layers}
            if len(kinds) == 1:
                return [table_of(name, frame) for frame in frames.values()]
            return [table_of(f"{name}:{layer}", frame, layer) for layer, frame in frames.items()]

        layers = [named_part(name, part, list(kinds))] if part else list(kinds)
        likely = [layer for layer in layers if shape and re.search(f"{shape}|Unknown|Collection", kinds[layer])]
        tables = read(likely)
        fitting = [table for table in tables if shape and holding(table, shape).any()]
        tables = fitting or tables + read([layer for layer in layers if layer not in likely])
    tables = [table for table in tables if len(table)] or tables[:1]
    return [_one_document(name, tables, shape if fitting else None)] if path.suffix.lower() in _KML_SUFFIXES else tables


def holding(table: Table, shape: Shape) -> pd.Series:
    """Which rows have this kind of shape, alone or in a collection."""
    parts = table.geometry.explode()
    return (
        parts.geom_type.str.contains(shape, na=False)
        .groupby(level=0)
        .any()
        .reindex(table.frame.index, fill_value=False)
    )


@contextlib.contextmanager
def _for_gdal(path: Path) -> Iterator[str]:
    """A name that GDAL and pyogrio take for this file and no other."""
    path = path.resolve()
    if path.suffix.lower() == ".zip":
        inside = archived_vectors(path)
        yield f"/vsizip/{path.as_posix()}" + (f"/{inside[0]}" if len(inside) == 1 else "")
    elif path.drive or not URL_SYNTAX.search(str(path)):
        yield str(path)
    else:
        with tempfile.TemporaryDirectory() as folder:
            stem = URL_SYNTAX.sub("_", path.stem)
            for file in path.parent.iterdir():
                if file.name.startswith(f"{path.stem}."):
                    Path(folder, stem + file.name.removeprefix(path.stem)).symlink_to(file)
            yield str(Path(folder, stem + path.suffix))


def _one_document(name: str, folders: list[Table], shape: Shape | None) -> Table:
    """People draw tracks and outlines among their placemarks, so other shapes are left out."""
    frames = [table.frame.assign(folder=table.part) if table.part else table.frame for table in folders]
    geometry = pd.concat([table.geometry for table in folders], ignore_index=True)
    whole = Table(name, pd.concat(frames, ignore_index=True), geometry)
    if shape is None or (kept := holding(whole, shape)).all():
        return whole
    log.info("%s: %d placemarks that are not %ss were left out.", name, (~kept).sum(), shape.lower())
    return replace(
        whole, frame=whole.frame[kept].reset_index(drop=True), geometry=geometry[kept].reset_index(drop=True)
    )
