"""One class for each pixel of a tile or a camera image."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from geoprep.labels.legend import UNLABELLED
from geoprep.results.metrics import Metrics
from geoprep.runtime.errors import GeoprepError
from geoprep.store.reader import Store
from geoprep.store.schema import TEST, VALIDATION
from geoprep_models.data.batches import INDEX, in_order
from geoprep_models.data.context import Context
from geoprep_models.data.subsets import at_most
from geoprep_models.evaluation.pixels import model_guesser, pixel_controls, tiles_with_truth
from geoprep_models.evaluation.scores import confusions, headline, thresholded_mious
from geoprep_models.evaluation.trial import Trial
from geoprep_models.heads.calibration import calibrate
from geoprep_models.networks.losses import pixel_losses, pixel_weights
from geoprep_models.networks.models import Model, SceneSegmenter, Segmenter
from geoprep_models.recipes.schema import Section
from geoprep_models.tasks.base import Learnt
from geoprep_models.tasks.categorical import Categorical

_MOST_HELD_OUT_TILES, _PIXELS_A_TILE, _EXAMPLES = 200, 250, 6
_LEAST_SHARE = 0.005  # of an image; a class with fewer true pixels is left out of its thresholded mIoU
_MOST_BLENDED_SIDE = 2048


def pixel_counts(context: Context) -> np.ndarray:
    """Of each class, in the training masks."""
    counts = np.zeros(256)
    for batch in in_order(context.store, ["mask"], context.labelled()):
        counts += batch["mask"].flatten().bincount(minlength=256).numpy()
    return counts[list(context.store.header.classes.values)]


class PixelLoss(nn.Module):
    """Any mix of cross-entropy, focal and Dice losses. Truth of -1 is left out."""

    class Settings(Section):
        cross_entropy: float = Field(1.0, ge=0)
        focal: float = Field(0.0, ge=0)
        dice: float = Field(0.0, ge=0)
        balance: float = Field(0.5, ge=0, le=1)  # 0 weighs pixels equally, 1 classes

    weights: Tensor
    rarity: Tensor

    def __init__(self, context: Context, settings: Settings) -> None:
        super().__init__()
        counts = pixel_counts(context)
        if not counts.any():
            raise GeoprepError(f"{context.recipe.name} needs training masks, and {context.store.path} has none.")
        self.register_buffer("weights", pixel_weights(counts, settings.balance), persistent=False)
        self.register_buffer("rarity", pixel_weights(counts, 1), persistent=False)
        shares = {"cross_entropy": settings.cross_entropy, "focal": settings.focal, "dice": settings.dice}
        self._shares = {name: share for name, share in shares.items() if share}

    def forward(self, logits: Tensor, truth: Tensor) -> Tensor:
        losses = pixel_losses(logits, truth, self.weights, list(self._shares))
        return torch.stack([self._shares[name] * loss for name, loss in losses.items()]).sum()

    def enlarged(self, logits: Tensor, truth: Tensor) -> Tensor:
        """At twice the logits' size, which keeps edges in place at a quarter of the cost of the image's."""
        size = [min(2 * side, full) for side, full in zip(logits.shape[2:], truth.shape[1:], strict=True)]
        truth = functional.interpolate(truth[:, None].float(), size, mode="nearest-exact")[:, 0].long()
        return self(functional.interpolate(logits, size, mode="bilinear"), truth)


class Masks(Categorical[Model]):
    name = "masks"
    per_pixel = True
    figures = ("accuracy", "macro_f1", "miou")

    @classmethod
    def labels_in(cls, store: Store) -> np.ndarray:
        return super().labels_in(store) if "mask" in store else np.full(len(store), UNLABELLED)

    def build(self, download: bool = False) -> Model:
        return (Segmenter if self.spec.reads_terrain else SceneSegmenter)(self.spec, download)

    def taught(self, context: Context) -> np.ndarray:
        return pixel_counts(context) > 0

    def validation_scores(self, model: Model, context: Context) -> dict[str, float]:
        samples, guess = context.labelled(VALIDATION), model_guesser(model)
        tiles = tiles_with_truth(context.store, samples[at_most(len(samples), _MOST_HELD_OUT_TILES)], self.spec.legend)
        counts = [confusions(truth, guess(batch), np.array(0), 1, len(self.outputs))[0] for batch, truth in tiles]
        return {f"validation_{name}": headline(np.sum(counts, axis=0))[name] for name in ("accuracy", "miou")}

    @torch.no_grad()
    def logits_and_truth(self, model: Model, store: Store, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits, labels, random = [np.empty((0, len(self.outputs)))], [np.empty(0, int)], np.random.default_rng(0)
        samples = samples[at_most(len(samples), _MOST_HELD_OUT_TILES)]
        for batch, truth in tiles_with_truth(store, samples, self.spec.legend):
            picked = (truth >= 0) & (random.random(truth.shape) < _PIXELS_A_TILE / truth[0].size)
            logits.append(model(batch["image"].to(model.device)).movedim(1, -1).cpu().numpy()[picked])
            labels.append(truth[picked])
        return np.vstack(logits), np.concatenate(labels)

    def finished(self, model: Model, fits: list[Context], learnt: Learnt) -> list[Model]:
        calibrate(model.trust, *self.logits_and_truth(model, fits[0].store, fits[0].labelled(VALIDATION)))
        return [model]

    def score(self, trial: Trial) -> Metrics:
        totals: dict[str, np.ndarray] = {}
        per_image = []
        for fold in trial.folds:
            guessers = {"model": model_guesser(trial.model(fold)), **pixel_controls(trial, fold)}
            for batch, truth in tiles_with_truth(trial.store, fold.tested, trial.legend):
                blocks, count = trial.blocks(batch[INDEX].numpy())
                images = np.arange(len(truth))[:, None, None]
                for name, guess in guessers.items():
                    counts = confusions(truth, guess(batch), images, len(truth), len(trial.legend))
                    np.add.at(totals.setdefault(name, np.zeros((count, *counts.shape[1:]), int)), blocks, counts)
                    per_image += thresholded_mious(counts, _LEAST_SHARE * truth[0].size) if name == "model" else []
        metrics = self.metrics(trial, totals.pop("model"), totals)
        metrics["test"]["thresholded_miou"] = float(np.mean(per_image or 0))
        return metrics

    def illustrate(self, model: Model, context: Context, run: Path) -> None:
        """A few random test tiles with their truth and prediction."""
        tested, guess = np.flatnonzero(context.roles == TEST), model_guesser(model)
        parts = [
            (batch["image"].numpy(), truth, np.where(batch["image"][:, 0].isnan(), -1, guess(batch)))
            for batch, truth in tiles_with_truth(
                context.store, tested[at_most(len(tested), _EXAMPLES)], self.spec.legend
            )
        ]
        image, truth, prediction = map(np.concatenate, zip(*parts, strict=True))
        np.savez_compressed(run / "examples.npz", allow_pickle=False, image=image, truth=truth, prediction=prediction)

    def read_picture(self, model: Model, picture: Tensor, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        step = max(1, max(size) / _MOST_BLENDED_SIDE)
        logits = functional.interpolate(model(picture), [round(side / step) for side in size[::-1]], mode="bilinear")
        codes = np.array(self.spec.legend.values, np.uint8)[logits[0].movedim(0, -1).argmax(dim=-1).cpu().numpy()]
        return np.empty(0), np.asarray(Image.fromarray(codes).resize(size, Image.Resampling.NEAREST))

    def picture_table(self, rows: np.ndarray) -> dict[str, Any]:
        return {}
