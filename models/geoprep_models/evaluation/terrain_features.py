"""The terrain attributes that marine scientists give a random forest, at the centre of each patch."""

import numpy as np

from geoprep.raster.terrain import Neighbourhoods
from geoprep.store.reader import Store
from geoprep.store.schema import PatchShape
from geoprep_models.data.batches import in_order

_WINDOWS = (3, 9, 17, 33)
_ATTRIBUTES = ("slope", "roughness", "tpi", "ruggedness", "curvature")


def windows_within(size: int) -> list[int]:
    """In an even patch a window must fit round each of the four central cells."""
    widest = size - 1 + size % 2
    return sorted({min(window, widest) for window in _WINDOWS}) if widest >= 3 else []


def known_mean(values: np.ndarray) -> np.ndarray:
    """The mean over the last two axes, without gaps; NaN if there is nothing else."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=(-2, -1)) / np.isfinite(values).sum(axis=(-2, -1), dtype=np.float32)


def central(patches: np.ndarray, window: int) -> np.ndarray:
    """The cells that a window covers from the central cell, or from the four central cells."""
    size = patches.shape[-1]
    span = slice((size - window) // 2, (size + window + 1) // 2)
    return patches[..., span, span]


def patch_attributes(patches: np.ndarray, cell: tuple[float, float]) -> np.ndarray:
    """Each band's level, then attributes of the first band and means of the others at each window."""
    columns = [known_mean(central(patches, min(3, patches.shape[-1])))]
    for window in windows_within(patches.shape[-1]):
        cells = central(patches, window)
        around = Neighbourhoods(cells[:, 0], window, cell)
        columns += [known_mean(around.attribute(name))[:, None] for name in _ATTRIBUTES] + [known_mean(cells[:, 1:])]
    return np.hstack(columns)


def terrain_features(store: Store, arrays: list[str], samples: np.ndarray) -> np.ndarray:
    """(sample, feature), with NaN where a patch has no data. The first feature is the depth."""
    width, height = store.header.cell_metres or (1.0, 1.0)
    scales = {name: (PatchShape.parse(name) or PatchShape(0)).scale for name in arrays}
    return np.vstack(
        [
            np.hstack([patch_attributes(batch[name].numpy(), (width * k, height * k)) for name, k in scales.items()])
            for batch in in_order(store, arrays, samples)
        ]
    )
