"""Example samples of each class."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from geoprep.reports.charts import new_axes, short
from geoprep.store.reader import Store

_COLUMNS, _MOST_ROWS = 12, 14


def examples(store: Store, candidates: np.ndarray, columns: int = _COLUMNS) -> dict[str, np.ndarray]:
    """A few random samples of the commonest classes."""
    legend, random = store.header.classes, np.random.default_rng(0)
    indices = legend.indices(store["label"])[candidates]
    present, counts = np.unique(indices, return_counts=True)
    shown = np.sort(present[np.argsort(-counts, kind="stable")[:_MOST_ROWS]])
    names = [*legend.names, "unlabelled"]
    return {names[index]: random.permutation(candidates[indices == index])[:columns] for index in shown}


def relief_colors(patches: np.ndarray) -> np.ndarray:
    """Height above each patch's mean as RGB, each on its own scale. Gaps are grey."""
    heights = np.ma.masked_invalid(patches[:, 0])
    relief = heights - heights.mean(axis=(1, 2), keepdims=True)
    scaled = 0.5 + relief / (5 * relief.std(axis=(1, 2), keepdims=True) + 1e-9)
    return colormaps["viridis"].with_extremes(bad="0.85")(scaled)[..., :3]


def contact_sheet(rows: dict[str, np.ndarray]) -> Figure:
    """Rows of RGB images (image, row, column, 3) from 0 to 1, each row with a name."""
    height, width = next(iter(rows.values())).shape[1:3]
    gap, columns = max(1, width // 16), max(map(len, rows.values()))
    sheet = np.ones((len(rows) * (height + gap), max(columns, 6) * (width + gap), 3))
    for row, images in enumerate(rows.values()):
        for column, image in enumerate(images):
            sheet[row * (height + gap) :, column * (width + gap) :][:height, :width] = image
    figure, axes = new_axes(11, 0.2 + 9.6 * sheet.shape[0] / sheet.shape[1])
    axes.imshow(sheet, interpolation="antialiased")
    axes.set_yticks((np.arange(len(rows)) + 0.5) * (height + gap), [short(name) for name in rows])
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
