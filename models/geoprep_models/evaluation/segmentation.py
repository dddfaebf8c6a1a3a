"""Per-pixel confusion matrices of a segmenter and its controls, pooled over folds."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier

from geoprep.labels.legend import Legend
from geoprep.raster.terrain import Neighbourhoods
from geoprep.splits.saved import samples_in
from geoprep.store.reader import Store
from geoprep_models.data.batches import INDEX, Batch, in_order
from geoprep_models.devices import choose_device
from geoprep_models.evaluation.probes import at_most
from geoprep_models.evaluation.scores import confusions, tag_f1, thresholded_mious
from geoprep_models.evaluation.trial import Trial
from geoprep_models.inference.features import outputs
from geoprep_models.networks.models import Model, SceneSegmenter

_FOREST_PIXELS, _FOREST_TILES, _EXAMPLES = 30_000, 600, 6
_FOREST_ATTRIBUTES = {3: ("slope", "northness", "eastness", "tpi"), 9: ("slope", "tpi"), 27: ("tpi",), 81: ("tpi",)}
_LEAST_SHARE = 0.005  # of an image; a class with fewer true pixels is left out of its thresholded mIoU
Guesser = Callable[[Batch], np.ndarray]


def tiles_with_truth(store: Store, samples: np.ndarray, legend: Legend) -> Iterator[tuple[Batch, np.ndarray]]:
    """Batches, with each pixel's index in `legend`; -1 where it has no class or no data."""
    for batch in in_order(store, ["image", "mask", INDEX], samples):
        truth = store.header.classes.indices(batch["mask"].numpy(), within=legend)
        yield batch, np.where(batch["image"][:, 0].isnan(), -1, truth)


def model_guesser(model: Model) -> Guesser:
    @torch.no_grad()
    def guess(batch: Batch) -> np.ndarray:
        was_training = model.training
        logits = model.eval()(batch["image"].to(model.device))
        model.train(was_training)
        return logits.argmax(dim=1).cpu().numpy()

    return guess


def pixel_attributes(tiles: np.ndarray, cell: tuple[float, float]) -> np.ndarray:
    """(tile, row, column, feature): every band, and terrain attributes from the tile's own cells."""
    features = list(tiles.swapaxes(0, 1))
    for window, names in _FOREST_ATTRIBUTES.items():
        rim = (window // 2, window // 2)
        around = Neighbourhoods(np.pad(tiles[:, 0], ((0, 0), rim, rim), constant_values=np.nan), window, cell)
        features += [around.attribute(name) for name in names]
    return np.nan_to_num(np.stack(features, axis=-1))


def _controls(trial: Trial, home: Store, known: np.ndarray) -> dict[str, Guesser]:
    """Both learn from random pixels of the tiles that the model was given."""
    samples, cell = known[at_most(len(known), _FOREST_TILES)], home.header.cell_metres
    random, features, labels = np.random.default_rng(0), [], []
    for batch, truth in tiles_with_truth(home, samples, trial.legend):
        picked = (truth >= 0) & (random.random(truth.shape) < _FOREST_PIXELS / (len(samples) * truth[0].size))
        labels.append(truth[picked])
        features += [pixel_attributes(batch["image"].numpy(), cell)[picked]] if cell else []
    commonest = np.bincount(np.concatenate(labels)).argmax()
    controls: dict[str, Guesser] = {"majority": lambda batch: np.full(batch["mask"].shape, commonest)}
    if cell:
        forest = RandomForestClassifier(50, min_samples_leaf=3, n_jobs=-1, random_state=0)
        forest.fit(np.concatenate(features), np.concatenate(labels))

        def guess(batch: Batch) -> np.ndarray:
            attributes = pixel_attributes(batch["image"].numpy(), cell)
            return forest.predict(attributes.reshape(-1, attributes.shape[-1])).reshape(attributes.shape[:-1])

        controls["forest"] = guess
    return controls


def confusions_by_method(trial: Trial) -> tuple[dict[str, np.ndarray], float]:
    """By block, for "model" and each control; and the model's thresholded mIoU, averaged over the images."""
    totals: dict[str, np.ndarray] = {}
    per_image = []
    for fold in trial.folds:
        guessers = {"model": model_guesser(trial.model(fold))}
        guessers |= _controls(trial, trial.home, fold.known) if trial.home is not None else {}
        for batch, truth in tiles_with_truth(trial.store, fold.tested, trial.legend):
            blocks, count = trial.blocks(batch[INDEX].numpy())
            images = np.arange(len(truth))[:, None, None]
            for name, guess in guessers.items():
                counts = confusions(truth, guess(batch), images, len(truth), len(trial.legend))
                np.add.at(totals.setdefault(name, np.zeros((count, *counts.shape[1:]), int)), blocks, counts)
                per_image += thresholded_mious(counts, _LEAST_SHARE * truth[0].size) if name == "model" else []
    return totals, float(np.mean(per_image or 0))


def tag_scores(trial: Trial) -> dict[str, Any]:
    """F1 on the test samples of the store whose tags were learnt, or of the tested store if it has the same tags."""
    model, run = trial.run.model().to(choose_device()), trial.run
    assert isinstance(model, SceneSegmenter)
    own = [run.store(other) for other in run.facts["other_stores"]] if trial.home is trial.store else []
    store = next((store for store in (*own, trial.store) if store.header.tags == model.spec.tags), None)
    if store is None or "split" not in store or (store is trial.store and len(trial.folds) > 1):
        return {}
    tested = trial.tested if store is trial.store else samples_in(store, "test")
    guesses = np.concatenate(list(outputs(model, store, ["image"], tested, model.tags))) > 0
    truth = store["tags"][tested]
    commonest = (store["tags"][samples_in(store, "train")] == 1).mean(axis=0) > 0.5
    always = tag_f1(truth, np.broadcast_to(commonest, truth.shape), model.spec.tags)["macro_f1"]
    return {"tags": {**tag_f1(truth, guesses, model.spec.tags), "majority_macro_f1": always, "samples": len(tested)}}


def examples(model: Model, store: Store, tested: np.ndarray) -> dict[str, np.ndarray]:
    """A few random test tiles with their truth and prediction, for the report."""
    parts = [
        (batch["image"].numpy(), truth, np.where(batch["image"][:, 0].isnan(), -1, model_guesser(model)(batch)))
        for batch, truth in tiles_with_truth(store, tested[at_most(len(tested), _EXAMPLES)], model.spec.legend)
    ]
    return dict(zip(("image", "truth", "prediction"), map(np.concatenate, zip(*parts, strict=True)), strict=True))
