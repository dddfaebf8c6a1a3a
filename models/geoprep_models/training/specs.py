"""What the model of a new run will be, and what it takes over from an earlier run."""

from dataclasses import replace

import numpy as np
import torch

from geoprep.bands import require_suitable
from geoprep.results.run import SAW_EVERYTHING
from geoprep.runtime.errors import GeoprepError
from geoprep.store.inputs import inputs_of
from geoprep.store.schema import TEST
from geoprep_models.data.context import Context
from geoprep_models.data.subsets import usable_samples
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
    if recipe.network.head == "ensemble" and next(iter(normalisation)) != "patch":
        raise GeoprepError(f"{recipe.name} is for patches, and {store.path} has none. Use simclr, unet or segformer.")
    cameras = any(array.camera for arrays in normalisation.values() for array in arrays.values())
    task, photo_encoder = kind.task(store, recipe), recipe.network.photo_encoder
    return ModelSpec(
        task=task.name,
        network=recipe.network,
        normalisation=normalisation,
        bands=store.header.bands,
        band_info=[band.to_json() for band in inputs_of(store).bands],
        cell_metres=store.header.cell_metres,
        height_unit=store.header.height_unit,
        pixel_range=store.header.options.get("pixel_range"),
        dinov2=dinov2_config(photo_encoder) if cameras and is_dinov2(photo_encoder) else None,
        **task.described(final),
    )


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
