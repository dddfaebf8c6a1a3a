"""What the objectives on pairs of patch and photo share."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from geoprep.runtime.errors import GeoprepError
from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models.data.batches import PARTNER, Batch
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective, settings_of
from geoprep_models.recipes.schema import Recipe, Section


class Paired(Objective):
    """Photos show the habitat, so only those of training samples are used."""

    class Settings(Section):
        shuffled: bool = False  # give each patch another sample's photo
        control: bool = True  # train a second time with shuffled pairs, to show what the pairing adds

    places: Tensor  # in footprints

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        layout = Layout.of(context.store)
        places = (layout.places - layout.places.mean(axis=0)) / layout.reach
        self.register_buffer("places", torch.from_numpy(places).float(), persistent=False)

    @classmethod
    def modalities(cls, store: Store, recipe: Recipe) -> list[str]:
        if "photo" not in store:
            raise GeoprepError(f"{recipe.name} needs photos, and {store.path} has none. Make it with --photos DIR.")
        return ["photo", "patch"] if recipe.data.input == "photo" else ["patch", "photo"]

    @classmethod
    def controls(cls, recipe: Recipe) -> dict[str, dict[str, Any]]:
        settings: Any = settings_of(recipe)
        return {"shuffled_pairs": {"shuffled": True}} if settings.control and not settings.shuffled else {}

    def feeds(self) -> list[Feed]:
        context = self.context
        samples = np.flatnonzero(context.store["has_photo"] & (context.roles == TRAIN))
        partners = np.random.default_rng(context.seed).permutation(samples) if self.settings.shuffled else samples
        return [Feed([*self.model.encoder("patch").arrays, PARTNER + "photo"], samples, partners)]

    def paired(self, batch: Batch) -> Batch:
        return {**batch, "photo": batch[PARTNER + "photo"]}
