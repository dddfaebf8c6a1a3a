"""Example samples of each class."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from geoprep.labels.legend import Legend
from geoprep.raster.terrain import same_size
from geoprep.reports.charts import add_key, new_axes, short
from geoprep.store.reader import Store

_COLUMNS, _MOST_ROWS = 12, 14


def examples(store: Store, candidates: np.ndarray, columns: int = _COLUMNS) -> dict[str, np.ndarray]:
    """A few random samples of the commonest classes."""
    legend, random = store.header.classes, np.random.default_rng(0)
    indices = legend.indices(store["label"])[candidates]
    present, counts = np.unique(indices, return_counts=True)
    shown = np.sort(present[np.argsort(-counts, kind="stable")[:_MOST_ROWS]])
    names = [*legend.names, "samples" if store.header.values else "unlabelled"]
    return {names[index]: random.permutation(candidates[indices == index])[:columns] for index in shown}


def relief_colors(patches: np.ndarray) -> np.ndarray:
    """Height above each patch's mean as RGB, each on its own scale. Gaps are grey."""
    heights = np.ma.masked_invalid(patches[:, 0])
    relief = heights - heights.mean(axis=(1, 2), keepdims=True)
    scaled = 0.5 + relief / (5 * relief.std(axis=(1, 2), keepdims=True) + 1e-9)
    return colormaps["viridis"].with_extremes(bad="0.85")(scaled)[..., :3]


def hillshade(heights: np.ndarray, cell: tuple[float, float]) -> np.ndarray:
    """Heights are stretched until the steeper slopes are 30 degrees, so that flat shelves show too."""
    slopes = same_size(heights, "slope", 3, cell)
    steep = np.tan(np.radians(np.nanpercentile(slopes, 95))) if np.isfinite(slopes).any() else 0
    return same_size(heights * np.float32(0.58 / max(steep, 1e-6)), "hillshade", 3, cell)


def shaded_colors(tiles: np.ndarray, cell: tuple[float, float]) -> np.ndarray:
    """The first band as RGB: tinted by height and shaded by slope, on one scale for all tiles."""
    heights = tiles[:, 0].astype(np.float32)
    low, high = np.nanpercentile(heights, [1, 99])
    tint = colormaps["gist_earth"](0.35 + 0.6 * np.clip((heights - low) / max(high - low, 1e-9), 0, 1))[..., :3]
    return np.nan_to_num(np.clip(tint * (0.3 + hillshade(heights, cell))[..., None], 0, 1), nan=1)


def photo_colors(photos: np.ndarray) -> np.ndarray:
    """Grey or colour photos as RGB, each brightened until its lightest parts are white."""
    scaled = np.clip(photos / np.maximum(np.percentile(photos, 99.5, axis=(1, 2, 3), keepdims=True), 1), 0, 1)
    return np.broadcast_to(scaled.transpose(0, 2, 3, 1), (len(photos), *photos.shape[2:], 3))


def image_row(images: np.ndarray, cell: tuple[float, float] | None) -> dict[str, np.ndarray]:
    return {"DEM": shaded_colors(images, cell)} if cell else {"Image": photo_colors(images)}


def class_colors(indices: np.ndarray, legend: Legend) -> np.ndarray:
    """Class indices as RGB; -1 is white."""
    return to_rgba_array([*legend.colors, "white"])[:, :3][indices]


def contact_sheet(rows: dict[str, np.ndarray], key: Legend | None = None) -> Figure:
    """Rows of RGB images (image, row, column, 3) from 0 to 1, each row with a name."""
    height, width = next(iter(rows.values())).shape[1:3]
    gap, columns = max(1, width // 16), max(map(len, rows.values()))
    sheet = np.ones((len(rows) * (height + gap), max(columns, 6) * (width + gap), 3))
    for row, images in enumerate(rows.values()):
        for column, image in enumerate(images):
            sheet[row * (height + gap) :, column * (width + gap) :][:height, :width] = image
    figure, axes = new_axes(11, 0.2 + 9.6 * sheet.shape[0] / sheet.shape[1] + (0.4 + len(key) / 25 if key else 0))
    add_key(figure, dict(zip(key.names, key.colors, strict=True)) if key else {}, columns=5)
    axes.imshow(sheet, interpolation="antialiased")
    axes.set_yticks((np.arange(len(rows)) + 0.5) * (height + gap), [short(name) for name in rows])
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
