"""Shrinks generated scenes and training, so that demos, tutorials and examples run as they are written."""

import functools

import geoprep_models
from geoprep.runtime.arguments import as_list
from geoprep.synthetic import country, mars, reef
from geoprep_models.recipes.catalogue import changed_settings, load_recipe

SIZES = {"network.width": 4, "network.photo_size": 32}


def allow_sizes(monkeypatch):
    """Lets `SIZES` be set on any recipe, whether it has a use for both or not."""
    monkeypatch.setattr(
        "geoprep_models.training.unused_settings.changed_settings",
        lambda recipe: [name for name in changed_settings(recipe) if name not in SIZES],
    )


def shrink(monkeypatch, dinov2):
    allow_sizes(monkeypatch)
    train, generate_reef, write_scenes = geoprep_models.train, reef.generate_reef, mars.write_scenes

    @functools.wraps(train)
    def briefly(recipe, *inputs, set=None, **options):
        given = [f"{key}={value}" for key, value in set.items()] if isinstance(set, dict) else as_list(set)
        chosen = load_recipe(recipe, given)
        small = [f"steps={0 if chosen.steps == 0 else 2}", "batch_size=8"]
        small += [f"{name}={size}" for name, size in SIZES.items()]
        if "dinov2" in chosen.network.photo_encoder:
            small.append(f"network.photo_encoder={dinov2}")
        return train(recipe, *inputs, set=given + small, **options)

    def few_scenes(folder, count, size=48, *rest, **options):
        return write_scenes(folder, 24, 48, *rest, **options)

    monkeypatch.setattr(geoprep_models, "train", briefly)
    monkeypatch.setattr(reef, "generate_reef", lambda **_: generate_reef(400, 4, 12))
    monkeypatch.setattr(country, "write_country", functools.partial(country.write_country, size=600))
    monkeypatch.setattr(mars, "write_scenes", few_scenes)
