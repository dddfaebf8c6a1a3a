"""Shrinks generated scenes and training, so that demos, tutorials and examples run as they are written."""

import functools

import geoprep_models
from geoprep.runtime.arguments import as_list
from geoprep.synthetic import country, mars, reef
from geoprep_models.recipes.catalogue import load_recipe


def shrink(monkeypatch, dinov2):
    train, generate_reef, write_scenes = geoprep_models.train, reef.generate_reef, mars.write_scenes

    @functools.wraps(train)
    def briefly(recipe, *inputs, set=None, **options):
        given = [f"{key}={value}" for key, value in set.items()] if isinstance(set, dict) else as_list(set)
        chosen = load_recipe(recipe, given)
        small = [f"steps={0 if chosen.steps == 0 else 2}", "batch_size=8", "network.width=4", "network.photo_size=32"]
        small += [f"network.photo_encoder={dinov2}"] * ("dinov2" in chosen.network.photo_encoder)
        return train(recipe, *inputs, set=given + small, **options)

    def few_scenes(folder, count, size=48, *rest, **options):
        return write_scenes(folder, 24, 48, *rest, **options)

    monkeypatch.setattr(geoprep_models, "train", briefly)
    monkeypatch.setattr(reef, "generate_reef", lambda **_: generate_reef(400, 4, 12))
    monkeypatch.setattr(country, "write_country", functools.partial(country.write_country, size=600))
    monkeypatch.setattr(mars, "write_scenes", few_scenes)
