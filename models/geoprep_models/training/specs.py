"""What the model of a new run will be, and what it takes over from an earlier run."""

from dataclasses import replace

import numpy as np
import torch

from geoprep.bands import require_suitable
from geoprep.context import CONTEXT
from geoprep.limits import Limits
from geoprep.results.run import SAW_EVERYTHING
from geoprep.runtime.errors import GeoprepError
from geoprep.store.inputs import inputs_of
from geoprep.store.reader import Store
from geoprep.store.schema import TEST
from geoprep_models.data.batches import in_order
from geoprep_models.data.context import Context
from geoprep_models.data.subsets import usable_samples
from geoprep_models.networks.context import ContextSpec
from geoprep_models.networks.dinov2 import dinov2_config, is_dinov2
from geoprep_models.networks.inputs import ArraySpec, arrays_of
from geoprep_models.networks.models import ModelSpec
from geoprep_models.objectives.base import objective_class
from geoprep_models.runs.run import Run


def model_spec(final: Context, start: Run | None) -> ModelSpec:
    """Scaling is measured on samples that the final fit may see."""
    store, recipe, kind = final.store, final.recipe, objective_class(final.recipe)
    earlier = {name: a for arrays in start.spec.normalisation.values() for name, a in arrays.items()} if start else {}
    normalisation = {}
    for modality in kind.modalities(store, recipe):
        samples = np.flatnonzero((final.roles != TEST) & usable_samples(store, modality))
        names = arrays_of(store, modality, recipe.data)
        normalisation[modality] = {n: ArraySpec.measured(store, n, samples).after(earlier.get(n)) for n in names}
    if recipe.network.statistics and next(iter(normalisation)) != "patch" and recipe.network.head == "process":
        raise GeoprepError(f"{recipe.name} is for patches, and {store.path} has none. Use simclr, unet or segformer.")
    cameras = any(array.camera for arrays in normalisation.values() for array in arrays.values())
    task, photo_encoder = kind.task(store, recipe), recipe.network.photo_encoder
    bands, labelled = inputs_of(store).bands, np.flatnonzero(final.labels >= 0)
    reads_context = (
        recipe.network.statistics and recipe.network.head == "process" and CONTEXT in store and len(labelled)
    )
    return ModelSpec(
        context=ContextSpec.measured(store, labelled) if reads_context else None,
        limits=Limits.of(bands, _band_values(store, labelled)) if store.header.cell_size and len(labelled) else None,
        task=task.name,
        network=recipe.network,
        normalisation=normalisation,
        bands=store.header.bands,
        band_info=[band.to_json() for band in bands],
        cell_metres=store.header.cell_metres,
        height_unit=store.header.height_unit,
        pixel_range=store.header.options.get("pixel_range"),
        dinov2=dinov2_config(photo_encoder) if cameras and is_dinov2(photo_encoder) else None,
        **task.described(final),
    )


def _band_values(store: Store, samples: np.ndarray) -> list[np.ndarray]:
    """Each band's values at these samples; of tiles, each one's extremes, or its codes."""
    if CONTEXT in store:
        return list(store.array(CONTEXT).read(samples).T[: len(store.header.bands)])
    if store.patch_shapes:
        name, middle = store.patch_shapes[0].name, store.patch_shapes[0].size // 2
        return list(
            torch.cat([batch[name][..., middle, middle] for batch in in_order(store, [name], samples)]).numpy().T
        )
    found: list[list[np.ndarray]] = [[] for _ in store.header.bands]
    for batch in in_order(store, ["image"], samples):
        for parts, band, cells in zip(
            found, store.header.band_info, batch["image"].numpy().swapaxes(0, 1), strict=True
        ):
            extremes = [end.reduce(cells, axis=(1, 2)) for end in (np.fmin, np.fmax)]
            parts += [np.unique(cells)] if band.kind == "category" else extremes
    return [np.concatenate(parts) for parts in found]


def initial_weights(start: Run | None, fits: list[Context]) -> dict[str, torch.Tensor]:
    """Everything but the head. A run that learnt from this store's test labels is refused."""
    if start is None:
        return {}
    store = fits[0].store
    if start.spec.reads_terrain and store.header.cell_size:
        require_suitable(replace(inputs_of(store), cell_metres=None), start.inputs)
    tested = np.any([(context.roles == TEST) for context in fits], axis=0) & (start.task.labels_in(store) >= 0)
    may_leak = start.facts.saw != SAW_EVERYTHING and start.facts.split["by"] != "random"
    if may_leak and (start.has_seen(store) & tested).any():
        raise GeoprepError(
            f"{start.path} was trained on samples that {store.path} tests on, so --init would leak. "
            "Use the split that it was trained with, without folds, or start from a simclr run."
        )
    weights = start.model().state_dict()
    return {
        name: weights[name] for name in weights if not name.startswith(("head.", "cell_head.", "tag_head.", "trust."))
    }
