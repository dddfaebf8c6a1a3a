"""A setting that would have no effect is an error."""

from geoprep.runtime.errors import GeoprepError, listing
from geoprep_models.networks.mit import SIZES
from geoprep_models.networks.models import ModelSpec
from geoprep_models.recipes.catalogue import changed_settings
from geoprep_models.recipes.schema import Recipe
from geoprep_models.tasks.catalogue import task_of


def refuse_unused_settings(recipe: Recipe, spec: ModelSpec) -> None:
    needs = _needs(spec)
    unused = [f"{name} is for {needs[name]}" for name in changed_settings(recipe) if name in needs]
    if unused:
        raise GeoprepError(f"{recipe.name} on this store makes no use of these settings: {listing(unused)}.")


def _needs(spec: ModelSpec) -> dict[str, str]:
    """For each setting that does not apply to this model, what it is for."""
    network, per_pixel = spec.network, task_of(spec).per_pixel
    arrays = [array for arrays in spec.normalisation.values() for array in arrays.values()]
    photos, rasters = any(array.camera for array in arrays), not all(array.camera for array in arrays)
    patches = "patch" in spec.normalisation
    tiles = rasters and not patches
    timm = (rasters and network.encoder not in ("compact", "unet")) or (
        photos and network.photo_encoder not in ("compact", "shared", *SIZES)
    )
    sized = (
        (patches and network.encoder == "compact")
        or (tiles and network.encoder != "unet")
        or (photos and network.photo_encoder == "compact")
    )
    rules = [
        (patches, "patches", "data.arrays network.statistics"),
        (tiles, "tiles", "network.scaling network.terrain augment.level"),
        (rasters, "rasters", "network.encoder augment.crop augment.shift augment.relief augment.noise augment.gaps"),
        (photos, "photos", "network.photo_encoder network.photo_size augment.photo_crop augment.photo_color"),
        (photos and per_pixel, "segmenting camera images", "network.grey"),
        (rasters or not per_pixel, "images taken looking down", "augment.turn augment.flip"),
        (tiles and per_pixel and network.encoder != "unet", "the light U-Net", "network.context_dropout"),
        (timm, "timm's encoders, such as resnet18", "network.pretrained"),
        (sized, "the compact encoders", "network.width"),
    ]
    return {name: purpose for applies, purpose, names in rules if not applies for name in names.split()}
