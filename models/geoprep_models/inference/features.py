"""Run a network over the samples of a store."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.reader import Store
from geoprep_models.data.batches import Batch, in_order
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.models import Model, ModelSpec


def usable_samples(store: Store, modality: str) -> np.ndarray:
    """Which samples have this kind of input."""
    return store["has_photo"] if modality == "photo" else np.ones(len(store), bool)


def outputs(
    network: nn.Module,
    store: Store,
    arrays: list[str],
    samples: np.ndarray,
    call: Callable[[Batch], Tensor] | None = None,
) -> Iterator[np.ndarray]:
    """The network's output, batch by batch, in evaluation mode."""
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    try:
        for batch in in_order(store, arrays, samples, device):
            with torch.no_grad():
                result = (call or network)(batch)
            yield result.cpu().numpy()
    finally:
        network.train(was_training)


def features(encoder: Encoder, store: Store, samples: np.ndarray) -> np.ndarray:
    return np.concatenate([np.empty((0, encoder.width), np.float32), *outputs(encoder, store, encoder.arrays, samples)])


def predicted_classes(model: Model, store: Store, samples: np.ndarray) -> np.ndarray:
    return np.concatenate([logits.argmax(axis=1) for logits in outputs(model, store, model.arrays, samples)])


def require_compatible(spec: ModelSpec, store: Store) -> None:
    """Refuse a store whose inputs differ from those that a model learnt from."""
    if spec.segments and not spec.reads_terrain and store.header.kind == "images":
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
