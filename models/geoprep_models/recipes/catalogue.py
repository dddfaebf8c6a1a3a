"""Find, list and override recipes. Loads no torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, listing
from geoprep_models.recipes.schema import ObjectiveChoice, Recipe

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def zoo(recipe: str | None = None) -> dict[str, Any]:
    """List the recipes, or spell one out.

    Args:
        recipe: A name from the zoo, or a YAML file.

    Returns:
        Each recipe's summary by name, or all the settings of the one that is given.

    Examples:
        >>> "habitat" in geoprep_models.zoo(), geoprep_models.zoo("simclr")["objective"]["name"]
        (True, 'simclr')
    """
    if recipe is None:
        return {name: load_recipe(name).summary for name in names()}
    return load_recipe(recipe).model_dump()


def load_recipe(
    recipe: PathLike, overrides: Mapping[str, Any] | Sequence[str] | None = None, with_photos: bool = False
) -> Recipe:
    """A recipe from the zoo or a YAML file, with overrides such as "network.width=32"."""
    path = _FOLDER / f"{recipe}.yaml" if recipe in names() else Path(recipe)
    if not path.is_file():
        raise GeoprepError(f"{recipe} is neither a recipe ({listing(names())}) nor a YAML file.")
    content = _parsed(path.read_bytes(), str(path))
    if not isinstance(content, dict):
        raise GeoprepError(f"{path} is not a recipe. Start from the output of: geoprep zoo simclr")
    content.setdefault("name", path.stem)
    content |= content.get("with_photos", {}) if with_photos else {}
    changes = dict(overrides) if isinstance(overrides, Mapping) else dict(map(_assignment, as_list(overrides)))
    if changes.keys() & {"epochs", "steps"}:  # a length that the user gives is not cut short by the recipe's other one
        changes = {"epochs": None, "steps": None} | changes
    for key, value in changes.items():
        *sections, field = key.split(".")
        place = content
        for section in sections:
            place = place.setdefault(section, {})
            if not isinstance(place, dict):
                raise GeoprepError(f"--set {key}: {section} is a single setting, not a section.")
        place[field] = value
    checked = validated(Recipe, content, str(recipe))
    if checked.epochs is None and checked.steps is None:
        raise GeoprepError(f"{recipe} must give epochs or steps.")
    return checked


def changed_settings(recipe: Recipe) -> list[str]:
    """Those of its data, network and augment settings that are neither defaults nor those of its name in the zoo."""
    origins = [Recipe(name="", objective=recipe.objective)]
    if recipe.name in names():
        origins += [load_recipe(recipe.name), load_recipe(recipe.name, with_photos=True)]
    return [
        f"{section}.{name}"
        for section in ("data", "network", "augment")
        for name, value in getattr(recipe, section)
        if all(getattr(getattr(origin, section), name) != value for origin in origins)
    ]


def changes_training(recipe: Recipe) -> bool:
    """Whether the user has set anything that only a trained encoder makes use of."""
    usual = load_recipe(recipe.name if recipe.name in names() else "habitat")
    schedule = ("epochs", "steps", "batch_size", "learning_rate", "weight_decay", "warmup", "augment")
    return (
        any(getattr(recipe, name) != getattr(usual, name) for name in schedule)
        or recipe.network.model_dump(exclude={"head"}) != usual.network.model_dump(exclude={"head"})
        or not usual.objective.model_dump().items() <= recipe.objective.model_dump().items()
    )


def without_encoder(recipe: Recipe) -> Recipe:
    network = recipe.network.model_copy(update={"encoder": "none"})
    return recipe.model_copy(update={"network": network, "objective": ObjectiveChoice(name="frozen"), "steps": 0})


def validated[Model: BaseModel](model: type[Model], content: Any, where: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc']))} "
            + ("is not a setting" if fault["type"] == "extra_forbidden" else f"= {fault['input']!r}: {fault['msg']}")
            for fault in error.errors()
        )
        raise GeoprepError(f"{where}: {'; '.join(faults)}. See a recipe's settings with: geoprep zoo RECIPE") from None


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise GeoprepError(f"--set {text} lacks a value. Write it like --set epochs=10.")
    return key.strip(), _parsed(value, f"--set {text}")


def _parsed(text: str | bytes, where: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise GeoprepError(f"{where} is not valid YAML: {error}") from None
