"""Guesses for every pixel, by a segmenter and by its controls."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from geoprep.labels.legend import Legend
from geoprep.raster.terrain import Neighbourhoods
from geoprep.store.reader import Store
from geoprep_models.data.batches import INDEX, Batch, in_order
from geoprep_models.data.subsets import at_most
from geoprep_models.evaluation.trial import Fold, Trial
from geoprep_models.networks.losses import pixel_weights
from geoprep_models.networks.models import Model

_FOREST_PIXELS, _FOREST_TILES = 30_000, 600
_FOREST_ATTRIBUTES = {3: ("slope", "northness", "eastness", "tpi"), 9: ("slope", "tpi"), 27: ("tpi",), 81: ("tpi",)}
type Guesser = Callable[[Batch], np.ndarray]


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


def pixel_controls(trial: Trial, fold: Fold) -> dict[str, Guesser]:
    """They learn from random pixels of the tiles that the model was given, and weigh classes as it does."""
    from sklearn.ensemble import RandomForestClassifier

    home, known = trial.home, fold.known
    if home is None:
        return {}
    samples, cell = known[at_most(len(known), _FOREST_TILES)], home.header.cell_metres
    random, features, labels = np.random.default_rng(0), [], []
    for batch, truth in tiles_with_truth(home, samples, trial.legend):
        picked = (truth >= 0) & (random.random(truth.shape) < _FOREST_PIXELS / (len(samples) * truth[0].size))
        labels.append(truth[picked])
        if cell:
            features.append(pixel_attributes(batch["image"].numpy(), cell)[picked])
    classes = np.concatenate(labels)
    commonest, weights = np.bincount(classes).argmax(), pixel_weights(np.bincount(classes), trial.recipe.balance)
    controls: dict[str, Guesser] = {"majority": lambda batch: np.full(batch["mask"].shape, commonest)}
    if cell:
        forest = RandomForestClassifier(50, min_samples_leaf=3, n_jobs=-1, random_state=0)
        forest.fit(np.concatenate(features), classes, weights.numpy()[classes])

        def guess(batch: Batch) -> np.ndarray:
            attributes = pixel_attributes(batch["image"].numpy(), cell)
            return forest.predict(attributes.reshape(-1, attributes.shape[-1])).reshape(attributes.shape[:-1])

        controls["forest"] = guess
    return controls
