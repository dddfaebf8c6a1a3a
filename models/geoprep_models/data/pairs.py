"""Pairs of a patch and its photo."""

from typing import Any

import numpy as np

from geoprep.runtime.errors import GeoprepError
from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models.data.batches import PARTNER, Batch
from geoprep_models.data.context import Context, Feed
from geoprep_models.recipes.schema import Recipe, Section


class PairSettings(Section):
    shuffled: bool = False  # give each patch another sample's photo
    control: bool = True  # train a second time with shuffled pairs, to show what the pairing adds


def paired_modalities(store: Store, recipe: Recipe) -> list[str]:
    if "photo" not in store:
        raise GeoprepError(f"{recipe.name} needs photos, and {store.path} has none. Make it with --photos DIR.")
    return ["photo", "patch"] if recipe.data.input == "photo" else ["patch", "photo"]


def shuffled_control(recipe: Recipe) -> dict[str, dict[str, Any]]:
    settings = PairSettings.model_validate(recipe.objective.model_dump(), extra="ignore")
    return {"shuffled_pairs": {"shuffled": True}} if settings.control and not settings.shuffled else {}


def pair_feed(context: Context, patches: list[str], shuffled: bool) -> Feed:
    """Photos show the habitat, so only those of training samples are used."""
    samples = np.flatnonzero(context.store["has_photo"] & (context.roles == TRAIN))
    partners = np.random.default_rng(context.seed).permutation(samples) if shuffled else samples
    return Feed([*patches, PARTNER + "photo"], samples, partners)


def paired(batch: Batch) -> Batch:
    return {**batch, "photo": batch[PARTNER + "photo"]}
