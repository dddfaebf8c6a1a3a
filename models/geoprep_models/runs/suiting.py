"""Whether an input is like those that a run learnt from."""

import numpy as np

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.reader import Store
from geoprep_models.networks.models import ModelSpec
from geoprep_models.tasks.catalogue import task_of


def require_compatible(spec: ModelSpec, store: Store) -> None:
    """Refuse a store whose inputs differ from those that a model learnt from."""
    if task_of(spec).per_pixel and not spec.reads_terrain and store.header.kind == "images":
        return  # any size, grey or colour
    for name, array in next(iter(spec.normalisation.values())).items():
        if (
            name not in store
            or store.array(name).shape[1] != array.shape[0]
            or array.camera != (store.array(name).dtype == np.uint8)
        ):
            raise GeoprepError(
                f"The model needs {name} with the bands {listing(spec.bands)}, and {store.path} has "
                f"{listing(store.names)} with the bands {listing(store.header.bands)}. Cut the store as the run's was."
            )
    if not spec.reads_terrain:
        return
    if spec.height_unit != store.header.height_unit:
        raise GeoprepError(
            f"The model learnt from heights in {spec.height_unit}, and those of {store.path} are in "
            f"{store.header.height_unit}. Cut the store from a raster in the same unit."
        )
    mine, theirs = spec.cell_metres, store.header.cell_metres
    if mine and theirs and not np.allclose(mine, theirs, rtol=0.1):
        raise GeoprepError(
            f"The model learnt from cells of {mine[0]:.4g} x {mine[1]:.4g} m, and those of {store.path} are "
            f"{theirs[0]:.4g} x {theirs[1]:.4g} m. Cut the store from a raster of the same cell size."
        )
    name = next(iter(next(iter(spec.normalisation.values()))))
    if store.header.cell_size:
        require_same_sign(
            spec, store.array(name).read(np.linspace(0, len(store) - 1, 32).astype(int))[:, 0], str(store.path)
        )


def require_same_sign(spec: ModelSpec, heights: np.ndarray, source: str) -> None:
    """Refuse depths that lie on the other side of zero from nearly all of the training data's."""
    array = next(iter(next(iter(spec.normalisation.values())).values()))
    mean, known = array.mean[0], heights[np.isfinite(heights)]
    if len(known) and abs(mean) > 0.5 * array.spread[0] and (known * mean < 0).mean() > 0.9:
        raise GeoprepError(
            f"The values of {source} (median {np.median(known):.4g}) are opposite in sign to the training data's "
            f"(mean {mean:.4g}). If one of them has depth positive down, flip this raster with --negate."
        )
