"""Per-pixel confusion matrices of a segmenter and its controls, pooled over folds."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier

from geoprep.legend import Legend
from geoprep.raster.attributes import Neighbourhoods
from geoprep.store.reader import Store
from geoprep_models.data.batches import INDEX, Batch, in_order
from geoprep_models.evaluation.probes import at_most
from geoprep_models.evaluation.scores import confusions
from geoprep_models.evaluation.trial import Trial
from geoprep_models.networks.models import Model

_FOREST_PIXELS, _FOREST_TILES, _EXAMPLES = 30_000, 600, 6
_FOREST_ATTRIBUTES = {3: ("slope", "northness", "eastness", "tpi"), 9: ("slope", "tpi"), 27: ("tpi",), 81: ("tpi",)}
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


def confusions_by_method(trial: Trial) -> dict[str, np.ndarray]:
    """By block, for "model" and each control."""
    totals: dict[str, np.ndarray] = {}
    for fold in trial.folds:
        guessers = {"model": model_guesser(trial.model(fold))}
        guessers |= _controls(trial, trial.home, fold.known) if trial.home is not None else {}
        for batch, truth in tiles_with_truth(trial.store, fold.tested, trial.legend):
            blocks, count = trial.blocks(batch[INDEX].numpy())
            for name, guess in guessers.items():
                counts = confusions(truth, guess(batch), blocks[:, None, None], count, len(trial.legend))
                totals[name] = totals.get(name, 0) + counts
    return totals


def examples(model: Model, store: Store, tested: np.ndarray) -> dict[str, np.ndarray]:
    """A few random test tiles with their truth and prediction, for the report."""
    parts = [
        (batch["image"].numpy(), truth, model_guesser(model)(batch).astype(np.int16))
        for batch, truth in tiles_with_truth(store, tested[at_most(len(tested), _EXAMPLES)], model.spec.legend)
    ]
    return dict(zip(("image", "truth", "prediction"), map(np.concatenate, zip(*parts, strict=True)), strict=True))
