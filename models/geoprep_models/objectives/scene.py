"""Camera segmentation from the masks of one or more stores, and from tags where the recipe asks for them."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models.data import scene_views
from geoprep_models.data.batches import Batch
from geoprep_models.data.sources import MaskSources, require_masks
from geoprep_models.data.subsets import training_samples
from geoprep_models.networks.losses import supervised_contrast, tag_loss
from geoprep_models.networks.models import SceneSegmenter
from geoprep_models.networks.scenes import standardised
from geoprep_models.objectives.base import Context, Feed, Objective
from geoprep_models.recipes.schema import Recipe
from geoprep_models.tasks.masks import Masks, PixelLoss
from geoprep_models.tasks.tags import TaggedMasks, tag_store

_CONTRASTED_PIXELS = 512


class Scene(Objective):
    class Settings(PixelLoss.Settings):
        tags: float = Field(0.0, ge=0)  # the weight of binary cross-entropy on tags
        rare_sampling: float = Field(0.0, ge=0)  # a temperature; lower shows images with rare classes more often
        rare_windows: bool = False
        rover_parts: float = Field(0.0, ge=0, le=1)  # the share of images that get some pasted in
        pixel_contrast: float = Field(0.0, ge=0)

    trains_head = takes_several_stores = True
    model: SceneSegmenter
    settings: Settings

    def __init__(self, model: SceneSegmenter, context: Context) -> None:
        super().__init__(model, context)
        self.loss, self.sources = PixelLoss(context, self.settings), MaskSources(context)

    @classmethod
    def task(cls, store: Store, recipe: Recipe) -> type[Masks]:
        require_masks(store, recipe, of_cameras=True)
        return TaggedMasks if getattr(recipe.objective, "tags", 0) else Masks

    def feeds(self) -> list[Feed]:
        """Tags get half of a batch."""
        if not self.settings.tags:
            return self.sources.feeds(self.settings.rare_sampling)
        tagged = tag_store(self.context)
        samples = (
            np.flatnonzero(self.context.roles == TRAIN) if tagged is self.context.store else training_samples(tagged)
        )
        tags = Feed(["image", "tags"], samples, store=tagged, share=0.5)
        return [*self.sources.feeds(self.settings.rare_sampling, share=0.5), tags]

    def labelled_views(
        self, batches: tuple[Batch, ...], rover: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """The sources' images as the network takes them, and their class indices."""
        encoder, settings = self.model.scenes, self.settings
        images = torch.cat([encoder.fitted(batch["image"]) for batch in batches[: len(self.sources)]])
        masks = self.sources.class_indices(batches[: len(self.sources)], encoder.size)
        rarity = self.loss.rarity if settings.rare_windows else None
        images, masks = scene_views.windows(images, masks, self.augment.photo_crop, rarity)
        if settings.rover_parts:
            images, masks = scene_views.with_rover(images, masks, settings.rover_parts, rover)
        return self.relit(images), masks

    def relit(self, images: Tensor) -> Tensor:
        return standardised(scene_views.relit(images, self.augment.photo_color))

    def supervised(self, features: Tensor, masks: Tensor, batches: tuple[Batch, ...]) -> dict[str, Tensor]:
        figures = {"loss_masks": self.loss.enlarged(self.model.head(features), masks)}
        if self.settings.pixel_contrast:
            labels = (
                functional.interpolate(masks[:, None].float(), features.shape[2:], mode="nearest-exact")
                .flatten()
                .long()
            )
            picked = torch.multinomial(self.loss.rarity[labels].sqrt() * (labels >= 0) + 1e-9, _CONTRASTED_PIXELS, True)
            loss = supervised_contrast(features.movedim(1, -1).flatten(0, 2)[picked], labels[picked], 0.1)
            figures["loss_pixels"] = self.settings.pixel_contrast * loss
        if self.model.tag_head:
            batch, encoder = batches[len(self.sources)], self.model.scenes
            logits = self.model.tag_head(encoder.maps(self.relit(encoder.fitted(batch["image"]))))
            figures["loss_tags"] = self.settings.tags * tag_loss(logits, batch["tags"])
        return figures

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        images, masks = self.labelled_views(batches)
        figures = self.supervised(self.model.features(images), masks, batches)
        return {"loss": torch.stack(list(figures.values())).sum(), **figures}
