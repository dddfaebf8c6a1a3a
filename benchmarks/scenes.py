"""Generated inputs, made once in the work folder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.labels.legend import Legend
from geoprep.runtime.workers import Workers
from geoprep.store.schema import TEXT, Dropped, Header
from geoprep.store.writer import StoreWriter
from geoprep.synthetic.noise import field

SURVEY_SHAPE = (5161, 14044)
WEST, NORTH, CELL = 560_000.0, 5_240_000.0, 2.0
_DEPTH_CLASSES = [{"value": 0, "name": "deep", "color": "#224488"}, {"value": 1, "name": "shallow", "color": "#88ccee"}]


def seabed(shape: tuple[int, int], seed: int = 0) -> np.ndarray:
    random = np.random.default_rng(seed)
    return -60 + 15 * field(random, shape, 900, 3) + 0.3 * field(random, shape, 12, 2)


def bathymetry(work: Path, name: str, shape: tuple[int, int], **layout: Any) -> Path:
    """A DEFLATE GeoTIFF with some holes. Large ones repeat one strip."""
    import rasterio

    path = work / f"{name}.tif"
    if path.exists():
        return path
    nodata = -9999
    strip = seabed((min(shape[0], 2048), shape[1]))
    strip[field(np.random.default_rng(1), strip.shape, 300) > 2.2] = nodata
    transform = rasterio.Affine(CELL, 0, WEST, 0, -CELL, NORTH)
    layout = {
        "tiled": True,
        "compress": "deflate",
        "zlevel": 1,
        "bigtiff": "if_safer",
        "num_threads": "all_cpus",
    } | layout
    with rasterio.open(
        path, "w", "GTiff", *shape[::-1], 1, "EPSG:32755", transform, "float32", nodata, **layout
    ) as file:
        for top in range(0, shape[0], len(strip)):
            rows = strip[: shape[0] - top]
            file.write(rows, 1, window=((top, top + len(rows)), (0, shape[1])))
    return path


def points(work: Path, shape: tuple[int, int], count: int) -> Path:
    path = work / f"points-{shape[0]}-{count}.csv"
    if not path.exists():
        cells = np.random.default_rng(count).uniform(20, np.array(shape[::-1]) - 20, (count, 2))
        np.savetxt(path, (WEST, NORTH) + cells * (CELL, -CELL), "%.3f", ",", header="x,y", comments="")
    return path


def _windows(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random 32 x 32 pieces of one seabed, with their x and y."""
    row, column = np.random.default_rng(0).integers(2000, size=(2, count))
    windows = np.lib.stride_tricks.sliding_window_view(seabed((2032, 2032)), (32, 32))
    return windows[row, column][:, None], CELL * column, -CELL * row


def _write_store(path: Path, kind: str, arrays: dict[str, np.ndarray], columns: dict[str, np.ndarray]) -> Path:
    """Without GDAL, so that it works on any training machine."""
    count = len(columns["x"])
    columns = {"id": np.arange(count).astype(TEXT), "group": np.full(count, "", TEXT), **columns}
    header = Header(kind, None, (CELL, CELL), (CELL, CELL), footprint=32, bands=["depth"], synthetic=True)
    if columns["label"].max() >= 0:
        header = replace(header, classes=Legend.from_json(_DEPTH_CLASSES))
    path.mkdir()
    with Workers() as workers:
        writer = StoreWriter(path, count, workers)
        writer.append(arrays)
        writer.finish(header, columns, Dropped.named())
    return path


def patch_store(work: Path, count: int) -> Path:
    """Unlabelled patches."""
    path = work / f"patches-{count}.zarr"
    if path.exists():
        return path
    patches, x, y = _windows(count)
    return _write_store(path, "patches", {"patch_32": patches}, {"x": x, "y": y, "label": np.full(count, -1, np.int16)})


def labelled_store(work: Path, kind: str, count: int = 600) -> Path:
    """Tiles with masks, or patches with photos of noise. The class is whether the water is shallow."""
    heights, x, y = _windows(count)
    masks = (heights[:, 0] > np.median(heights)).astype(np.uint8)
    arrays = {"image": heights, "mask": masks}
    columns = {"x": x, "y": y, "label": masks[:, 16, 16].astype(np.int16)}
    if kind == "patches":
        photos = np.random.default_rng(0).integers(256, size=(count, 3, 32, 32), dtype=np.uint8)
        arrays = {"patch_32": heights, "photo": photos}
        columns = columns | {"has_photo": np.ones(count, bool)}
    return _write_store(work / f"{kind}.zarr", kind, arrays, columns)


def country(work: Path, side: int) -> tuple[Path, Path]:
    """A DEM of 2 by 1 arc seconds, and NMD codes on `side` x `side` cells of 10 m. One landscape repeats."""
    import rasterio
    from rasterio.warp import transform_bounds

    from geoprep.synthetic.country import landscape

    dem, cover = work / f"dem-{side}.tif", work / f"cover-{side}.tif"
    if cover.exists():
        return dem, cover
    heights, codes = landscape(np.random.default_rng(0), (1024, 1024))
    west, south, east, north = transform_bounds(3006, 4326, 4e5, 7e6 - 10 * side, 4e5 + 10 * side, 7e6)
    grids = {
        dem: (
            heights,
            4326,
            (2 / 3600, 1 / 3600, west, north),
            ((east - west) * 1800 + 2, (north - south) * 3600 + 2),
            -9999,
        ),
        cover: (codes, 3006, (10, 10, 4e5, 7e6), (side, side), 0),
    }
    for path, (values, crs, (across, down, left, top), size, nodata) in grids.items():
        width, height = map(int, size)
        transform = rasterio.Affine(across, 0, left, 0, -down, top)
        layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}
        strip = np.pad(values, ((0, 0), (0, max(0, width - 1024))), "symmetric")[:, :width]
        with rasterio.open(
            path, "w", "GTiff", width, height, 1, f"EPSG:{crs}", transform, values.dtype, nodata, **layout
        ) as file:
            for row in range(0, height, 1024):
                rows = strip[:: -1 if row % 2048 else 1][: height - row]
                file.write(rows, 1, window=((row, row + len(rows)), (0, width)))
    return dem, cover
