"""Camera segmentation from the masks of one or more stores, and from tags where the recipe asks for them."""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models.data import scene_views
from geoprep_models.data.batches import Batch, in_order
from geoprep_models.networks.losses import supervised_contrast, tag_loss
from geoprep_models.networks.models import Model
from geoprep_models.networks.scenes import standardised
from geoprep_models.objectives.base import Context, Feed, training_samples
from geoprep_models.objectives.segment import Segment

_CONTRASTED_PIXELS = 512


class Scene(Segment):
    class Settings(Segment.Settings):
        tags: float = Field(0.0, ge=0)  # the weight of binary cross-entropy on tags
        rare_sampling: float = Field(0.0, ge=0)  # a temperature; lower shows images with rare classes more often
        rare_windows: bool = False
        rover_parts: float = Field(0.0, ge=0, le=1)  # the share of images that get some pasted in
        pixel_contrast: float = Field(0.0, ge=0)

    for_cameras = takes_several_stores = True

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.sources = [(context.store, self.training_labels())]
        self.sources += [(store, training_samples(store)) for store in context.others if "mask" in store]
        for store, _ in self.sources[1:]:
            theirs = store.header.classes
            if theirs.indices(np.array(theirs.values), model.spec.legend).max() < 0:
                raise GeoprepError(
                    f"The classes of {store.path} ({listing(theirs.names)}) share no name with those of "
                    f"{context.store.path} ({listing(model.classes)}). Rename them with --classes."
                )
        tables = [store.header.classes.indices(np.arange(256), model.spec.legend) for store, _ in self.sources]
        self.register_buffer("index_of", torch.from_numpy(np.stack(tables)).long(), persistent=False)

    @classmethod
    def tag_store(cls, context: Context) -> Store | None:
        if not getattr(context.recipe.objective, "tags", 0):
            return None
        found = next((store for store in (*context.others, context.store) if "tags" in store), None)
        if found is None:
            raise GeoprepError(f"{context.recipe.name} needs tags. Add a store made with --layout pancam.")
        return found

    def feeds(self) -> list[Feed]:
        """The sources share a batch in proportion to the roots of their sizes. With tags, those get half of it."""
        tagged = self.tag_store(self.context)
        sizes = np.sqrt([len(samples) for _, samples in self.sources])
        shares = sizes / sizes.sum() / (1 if tagged is None else 2)
        feeds = [
            Feed(["image", "mask"], self._resampled(number), store=store, share=shares[number])
            for number, (store, _) in enumerate(self.sources)
        ]
        if tagged is not None:
            own = tagged is self.context.store
            samples = np.flatnonzero(self.context.roles == TRAIN) if own else training_samples(tagged)
            feeds.append(Feed(["image", "tags"], samples, store=tagged, share=0.5))
        return feeds

    def target_feed(self, *optional: str) -> Feed:
        """Of the target, only images are read. Without one, it is the first store's own training images."""
        context = self.context
        if context.target is None and (context.labels[context.roles == TRAIN] >= 0).all():
            raise GeoprepError(f"{context.recipe.name} needs unlabelled images. Give them with --target STORE.")
        store = context.target or context.store
        samples = training_samples(store) if context.target else np.flatnonzero(context.roles == TRAIN)
        return Feed(["image", *(name for name in optional if name in store)], samples, store=store)

    def _resampled(self, source: int) -> np.ndarray:
        """Rare-class sampling: draw a class, the rarer the likelier, and then an image that shows it."""
        store, samples = self.sources[source]
        if not self.settings.rare_sampling:
            return samples
        table = self.index_of[source].cpu()
        masks = (mask for b in in_order(store, ["mask"], samples) for mask in b["mask"])
        counts = np.stack(
            [np.bincount(table[mask.long()].flatten() + 1, minlength=len(self.weights) + 1)[1:] for mask in masks]
        )
        shown = counts >= 0.01 * store.array("mask").sample_bytes
        by_class = np.exp((1 - counts.sum(axis=0) / counts.sum()) / self.settings.rare_sampling)
        chances = (shown / np.maximum(shown.sum(axis=0), 1)) @ by_class + 1e-9
        return np.sort(
            np.random.default_rng(self.context.seed).choice(samples, 2 * len(samples), p=chances / chances.sum())
        )

    def class_indices(self, batches: tuple[Batch, ...], side: int) -> Tensor:
        """The masks of one batch from each source, resized, as indices of the model's classes."""
        shrunk = (functional.interpolate(batch["mask"][:, None], side, mode="nearest-exact") for batch in batches)
        return torch.cat([table[codes[:, 0].long()] for table, codes in zip(self.index_of, shrunk, strict=True)])

    def labelled_views(
        self, batches: tuple[Batch, ...], rover: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """The sources' images as the network takes them, and their class indices."""
        encoder, settings = self.model.encoder(), self.settings
        images = torch.cat([encoder.fitted(batch["image"]) for batch in batches[: len(self.sources)]])
        masks = self.class_indices(batches[: len(self.sources)], encoder.size)
        rarity = self.rarity if settings.rare_windows else None
        images, masks = scene_views.windows(images, masks, self.augment.photo_crop, rarity)
        if settings.rover_parts:
            images, masks = scene_views.with_rover(images, masks, settings.rover_parts, rover)
        return self.relit(images), masks

    def relit(self, images: Tensor) -> Tensor:
        return standardised(scene_views.relit(images, self.augment.photo_color))

    def supervised(self, features: Tensor, masks: Tensor, batches: tuple[Batch, ...]) -> dict[str, Tensor]:
        figures = {"loss_masks": self.mask_loss(self.model.head(features), masks)}
        if self.settings.pixel_contrast:
            labels = (
                functional.interpolate(masks[:, None].float(), features.shape[2:], mode="nearest-exact")
                .flatten()
                .long()
            )
            picked = torch.multinomial(self.rarity[labels].sqrt() * (labels >= 0) + 1e-9, _CONTRASTED_PIXELS, True)
            loss = supervised_contrast(features.movedim(1, -1).flatten(0, 2)[picked], labels[picked], 0.1)
            figures["loss_pixels"] = self.settings.pixel_contrast * loss
        if self.settings.tags:
            batch, encoder = batches[len(self.sources)], self.model.encoder()
            logits = self.model.tag_head(encoder.maps(self.relit(encoder.fitted(batch["image"]))))
            figures["loss_tags"] = self.settings.tags * tag_loss(logits, batch["tags"])
        return figures

    def mask_loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        """At twice the logits' size, which keeps edges in place at a quarter of the cost of the image's."""
        size = [min(2 * side, full) for side, full in zip(logits.shape[2:], masks.shape[1:], strict=True)]
        masks = functional.interpolate(masks[:, None].float(), size, mode="nearest-exact")[:, 0].long()
        return self.pixel_loss(functional.interpolate(logits, size, mode="bilinear"), masks)

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        images, masks = self.labelled_views(batches)
        figures = self.supervised(self.model.features(images), masks, batches)
        return {"loss": torch.stack(list(figures.values())).sum(), **figures}
