"""The stores from which a segmenter learns."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.reader import Store
from geoprep.store.schema import TRAIN
from geoprep_models.data.batches import Batch, in_order
from geoprep_models.data.context import Context, Feed
from geoprep_models.data.subsets import training_samples
from geoprep_models.recipes.schema import Recipe


def require_masks(store: Store, recipe: Recipe, of_cameras: bool) -> None:
    cameras = store.header.kind == "images"
    if cameras != of_cameras:
        held, remedy = ("camera images", "segformer") if cameras else ("rasters", "unet")
        raise GeoprepError(f"{store.path} holds {held}, which {recipe.name} is not for. Use {remedy}.")
    if "mask" not in store:
        raise GeoprepError(f"{recipe.name} needs masks, and {store.path} has none. Make it with geoprep tiles --mask.")


class MaskSources(nn.Module):
    """Camera images with masks, from a fit's own store and its further ones. Classes are matched by name."""

    index_of: Tensor  # (source, code)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._seed, self._legend = context.seed, context.store.header.classes
        self._sources = [(context.store, context.labelled())]
        self._sources += [(store, training_samples(store)) for store in context.others if "mask" in store]
        tables = [store.header.classes.indices(np.arange(256), self._legend) for store, _ in self._sources]
        for (store, _), table in zip(self._sources, tables, strict=True):
            if table.max() < 0:
                raise GeoprepError(
                    f"The classes of {store.path} ({listing(store.header.classes.names)}) share no name with those of "
                    f"{context.store.path} ({listing(self._legend.names)}). Rename them with --classes."
                )
        self.register_buffer("index_of", torch.from_numpy(np.stack(tables)).long(), persistent=False)

    def __len__(self) -> int:
        return len(self._sources)

    def feeds(self, rare_sampling: float, share: float = 1) -> list[Feed]:
        """They divide that share of a batch in proportion to the roots of their sizes."""
        sizes, feeds = np.sqrt([len(samples) for _, samples in self._sources]), []
        for (store, samples), table, size in zip(self._sources, self.index_of.cpu(), sizes, strict=True):
            shown = self._resampled(store, samples, table, rare_sampling) if rare_sampling else samples
            feeds.append(Feed(["image", "mask"], shown, store=store, share=share * size / sizes.sum()))
        return feeds

    def _resampled(self, store: Store, samples: np.ndarray, table: Tensor, temperature: float) -> np.ndarray:
        """Rare-class sampling: draw a class, the rarer the likelier, and then an image that shows it."""
        masks = (table[mask.long()].flatten() for batch in in_order(store, ["mask"], samples) for mask in batch["mask"])
        counts = np.stack([np.bincount(mask + 1, minlength=len(self._legend) + 1)[1:] for mask in masks])
        shown = counts >= 0.01 * store.array("mask").sample_bytes
        by_class = np.exp((1 - counts.sum(axis=0) / counts.sum()) / temperature)
        chances = (shown / np.maximum(shown.sum(axis=0), 1)) @ by_class + 1e-9
        return np.sort(np.random.default_rng(self._seed).choice(samples, 2 * len(samples), p=chances / chances.sum()))

    def class_indices(self, batches: tuple[Batch, ...], side: int) -> Tensor:
        """The masks of one batch from each source, resized, as indices of the model's classes."""
        shrunk = (functional.interpolate(batch["mask"][:, None], side, mode="nearest-exact") for batch in batches)
        return torch.cat([table[codes[:, 0].long()] for table, codes in zip(self.index_of, shrunk, strict=True)])


def target_feed(context: Context, *optional: str) -> Feed:
    """Of the target, only images are read. Without one, it is the first store's own training images."""
    if context.target is None and (context.labels[context.roles == TRAIN] >= 0).all():
        raise GeoprepError(f"{context.recipe.name} needs unlabelled images. Give them with --target STORE.")
    store = context.target or context.store
    samples = training_samples(store) if context.target else np.flatnonzero(context.roles == TRAIN)
    return Feed(["image", *(name for name in optional if name in store)], samples, store=store)
