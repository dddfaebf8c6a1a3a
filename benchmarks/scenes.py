"""Generated inputs, each made once in the folder given."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.harness import sized
from geoprep.labels.legend import Legend
from geoprep.runtime.workers import Workers
from geoprep.store.schema import TEXT, Dropped, Header
from geoprep.store.writer import StoreWriter
from geoprep.synthetic.noise import field

SURVEY_SHAPE = sized((5161, 14044), quick=(400, 600))
WEST, NORTH, CELL = 560_000.0, 5_240_000.0, 2.0
GEOTIFF = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer", "num_threads": "all_cpus"}
_DEPTH_CLASSES = [{"value": 0, "name": "deep", "color": "#224488"}, {"value": 1, "name": "shallow", "color": "#88ccee"}]


def seabed(shape: tuple[int, int], seed: int = 0) -> np.ndarray:
    random = np.random.default_rng(seed)
    return -60 + 15 * field(random, shape, 900, 3) + 0.3 * field(random, shape, 12, 2)


def kept(path: Path, write: Callable[[Path], object]) -> Path:
    """Write a file or folder unless it exists. One that was stopped part way never gets the name."""
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            draft = Path(drafts, path.name)
            write(draft)
            draft.rename(path)
    return path


def bathymetry(folder: Path, shape: tuple[int, int]) -> Path:
    """A DEFLATE GeoTIFF with some holes. Large ones repeat one strip."""
    import rasterio

    def write(path: Path) -> None:
        nodata = -9999
        strip = seabed((min(shape[0], 2048), shape[1]))
        strip[field(np.random.default_rng(1), strip.shape, 300) > 2.2] = nodata
        grid = (*shape[::-1], 1, "EPSG:32755", rasterio.Affine(CELL, 0, WEST, 0, -CELL, NORTH))
        with rasterio.open(path, "w", "GTiff", *grid, "float32", nodata, **GEOTIFF) as file:
            for top in range(0, shape[0], len(strip)):
                rows = strip[: shape[0] - top]
                file.write(rows, 1, window=((top, top + len(rows)), (0, shape[1])))

    return kept(folder / f"bathymetry-{shape[1]}x{shape[0]}.tif", write)


def points(folder: Path, shape: tuple[int, int], count: int) -> Path:
    cells = np.random.default_rng(count).uniform(20, np.array(shape[::-1]) - 20, (count, 2))
    places = (WEST, NORTH) + cells * (CELL, -CELL)
    return kept(
        folder / f"points-{shape[0]}-{count}.csv",
        lambda path: np.savetxt(path, places, "%.3f", ",", header="x,y", comments=""),
    )


def jpegs(folder: Path, shape: tuple[int, int], count: int) -> Path:
    """A folder of copies of one textured colour photo, at quality 90."""

    def write(path: Path) -> None:
        random, first = np.random.default_rng(0), path / "00000.jpg"
        pixels = np.stack([120 + 40 * field(random, shape, 60, 6) for _ in range(3)], axis=-1)
        path.mkdir()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(first, quality=90)
        for number in range(1, count):
            first.copy(path / f"{number:05}.jpg")

    return kept(folder / f"jpegs-{shape[1]}-{count}", write)


def _windows(count: int, side: int = 32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random square pieces of one seabed, with their x and y."""
    row, column = np.random.default_rng(0).integers(2000, size=(2, count))
    windows = np.lib.stride_tricks.sliding_window_view(seabed((2000 + side, 2000 + side)), (side, side))
    return windows[row, column][:, None], CELL * column, -CELL * row


def _write_store(path: Path, kind: str, arrays: dict[str, np.ndarray], columns: dict[str, np.ndarray]) -> Path:
    """Without GDAL, so that it works on any training machine."""
    count, *_, side = next(iter(arrays.values())).shape
    columns = {"id": np.arange(count).astype(TEXT), "group": np.full(count, "", TEXT), **columns}
    if kind == "images":
        header = Header(kind, bands=["red", "green", "blue"], synthetic=True)
    else:
        header = Header(kind, None, (CELL, CELL), (CELL, CELL), footprint=side, bands=["depth"], synthetic=True)
    if columns["label"].max() >= 0:
        header = replace(header, classes=Legend.from_json(_DEPTH_CLASSES))
    path.mkdir()
    with Workers() as workers:
        writer = StoreWriter(path, count, workers)
        writer.append(arrays)
        writer.finish(header, columns, Dropped.named())
    return path


def patch_store(folder: Path, count: int) -> Path:
    """Unlabelled patches."""

    def write(path: Path) -> None:
        patches, x, y = _windows(count)
        _write_store(path, "patches", {"patch_32": patches}, {"x": x, "y": y, "label": np.full(count, -1, np.int16)})

    return kept(folder / f"patches-{count}.zarr", write)


def labelled_store(folder: Path, kind: str, count: int = 600, side: int = 32) -> Path:
    """Tiles or images with masks, or patches with photos of noise. The class is whether the water is shallow."""
    heights, x, y = _windows(count, side)
    masks = (heights[:, 0] > np.median(heights)).astype(np.uint8)
    columns = {"label": masks[:, side // 2, side // 2].astype(np.int16)}
    if kind == "images":
        grey = np.interp(heights, (heights.min(), heights.max()), (0, 255)).astype(np.uint8)
        arrays = {"image": grey.repeat(3, axis=1), "mask": masks}
    elif kind == "tiles":
        arrays = {"image": heights, "mask": masks}
        columns |= {"x": x, "y": y}
    else:
        photos = np.random.default_rng(0).integers(256, size=(count, 3, 32, 32), dtype=np.uint8)
        arrays = {f"patch_{side}": heights, "photo": photos}
        columns |= {"x": x, "y": y, "has_photo": np.ones(count, bool)}
    return _write_store(folder / f"{kind}.zarr", kind, arrays, columns)


def country(folder: Path, side: int) -> tuple[Path, Path]:
    """A DEM of 2 by 1 arc seconds, and NMD codes on `side` x `side` cells of 10 m. One landscape repeats."""
    from rasterio import Affine
    from rasterio.warp import transform_bounds

    from geoprep.synthetic.country import landscape

    heights, codes = landscape(np.random.default_rng(0), (1024, 1024))
    west, south, east, north = transform_bounds(3006, 4326, 4e5, 7e6 - 10 * side, 4e5 + 10 * side, 7e6)
    size = int((east - west) * 1800 + 2), int((north - south) * 3600 + 2)
    degrees, metres = Affine(2 / 3600, 0, west, 0, -1 / 3600, north), Affine(10, 0, 4e5, 0, -10, 7e6)
    return (
        kept(folder / f"dem-{side}.tif", lambda path: _mirror(path, heights, size, "EPSG:4326", degrees, -9999)),
        kept(folder / f"cover-{side}.tif", lambda path: _mirror(path, codes, (side, side), "EPSG:3006", metres, 0)),
    )


def _mirror(path: Path, values: np.ndarray, size: tuple[int, int], crs: str, transform: Any, nodata: int) -> None:
    """Fill a GeoTIFF of (width, height) with reflections of a square."""
    import rasterio

    (width, height), side = size, len(values)
    strip = np.pad(values, ((0, 0), (0, max(0, width - side))), "symmetric")[:, :width]
    with rasterio.open(path, "w", "GTiff", *size, 1, crs, transform, values.dtype, nodata, **GEOTIFF) as file:
        for top in range(0, height, side):
            rows = strip[: height - top]
            file.write(rows, 1, window=((top, top + len(rows)), (0, width)))
            strip = strip[::-1]


def reef(folder: Path, side: int, dives: int = 8, spacing: float = 4) -> Path:
    """A folder with bathymetry.tif, dives.csv and truth.tif."""
    from geoprep.synthetic.reef import generate_reef

    def write(path: Path) -> None:
        generate_reef(side, dives, spacing, seed=11).write(path)

    return kept(folder / f"reef-{side}-{dives}-{spacing:g}", write)


def reef_run(inputs: Path, work: Path, recipe: str) -> Path:
    """Briefly trained, since the weights do not change the time of a map."""
    import geoprep
    import geoprep_models

    folder = reef(inputs, 400, spacing=12)
    files = (folder / "bathymetry.tif", folder / "dives.csv")
    store = geoprep.patches(*files, label="habitat", size=32, out=work / "reef.zarr")
    return geoprep_models.train(recipe, store, set={"steps": 5}, out=work / "run").path
