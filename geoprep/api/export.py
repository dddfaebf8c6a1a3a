"""`geoprep export`: a store's samples as GIS layers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import shapely

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.options import Input, Writes, command
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import Output, kind_of, staged
from geoprep.store.reader import Store
from geoprep.store.schema import SPLIT_CODES
from geoprep.tables.geopackages import write_geopackage

_LAYERS = ("points", "footprints", "dropped")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Writes):
    store: Input[PathLike] = field(kw_only=False, doc="The store whose samples to write.")


@command(ExportOptions)
def export(options: ExportOptions) -> Path:
    """Write a GeoPackage with the layers `points`, `footprints` and `dropped`, or the points as GeoParquet.

    Returns:
        The file's path.

    Examples:
        >>> geoprep.export("reef.zarr", out="samples.gpkg").name
        'samples.gpkg'
    """
    if kind_of(options.store) == "run":
        raise GeoprepError(f"{options.store} is a run. Export it with geoprep_models.export.")
    return write_samples(Store(options.store), options.output)


def write_samples(opened: Store, output: Output, **columns: np.ndarray) -> Path:
    """`columns` add to the store's own, or replace them."""
    out = output.path
    suffix = Path(out).suffix.lower()
    if suffix not in (".gpkg", ".parquet"):
        raise GeoprepError(f"A store cannot be exported to {out}. End the name with .gpkg or .parquet.")
    points, dropped = _samples(opened, columns), opened.dropped()
    with staged(output.reading([opened]), "file", layers=_LAYERS) as draft:
        if suffix == ".parquet":
            points.to_parquet(draft)
            return as_path(out)
        layers = {"points": points}
        if "x" in opened and opened.header.cell_size:
            half_x, half_y = np.array(opened.header.cell_size) * opened.header.footprint / 2
            x, y = points["x"], points["y"]
            layers["footprints"] = points.set_geometry(shapely.box(x - half_x, y - half_y, x + half_x, y + half_y))
        layers["dropped"] = _located(dict(dropped), opened)
        write_geopackage(draft, layers.items())
    return as_path(out)


def _samples(store: Store, further: dict[str, np.ndarray]) -> geopandas.GeoDataFrame:
    legend = store.header.classes
    names = ("id", "x", "y", "label", "group", "split", "fold", "has_photo")
    columns: dict[str, Any] = {name: store[name] for name in names if name in store} | further
    columns["class"] = np.array([*legend.names, None], object)[legend.indices(columns["label"])]
    for name, values in zip(store.header.values, store["values"].T if store.header.values else (), strict=True):
        taken = name.casefold() in (*names, "class", "geometry", "fid")
        columns.setdefault(f"{name}_value" if taken else name, values)
    if "split" in columns:
        columns["split"] = np.array(list(SPLIT_CODES), object)[columns["split"]]  # the buffer, -1, is last
    return _located(columns | {name: columns[name].astype(object) for name in ("id", "group")}, store)


def _located(columns: dict[str, Any], store: Store) -> geopandas.GeoDataFrame:
    nowhere = np.full(len(columns["id"]), np.nan)
    x, y = (np.asarray(columns.get(axis, nowhere), float) for axis in "xy")
    geometry = np.where(np.isfinite(x) & np.isfinite(y), shapely.points(x, y), np.array(None))
    return geopandas.GeoDataFrame(columns, geometry=geopandas.GeoSeries(geometry, crs=store.header.crs))
