"""What a classifier must beat. Each control learns from the model's own labels, and weighs classes as it does."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep_models.data.batches import Batches
from geoprep_models.data.subsets import at_most, label_subset
from geoprep_models.evaluation.terrain_features import terrain_features
from geoprep_models.evaluation.trial import Trial
from geoprep_models.heads.base import Examples
from geoprep_models.heads.linear import fit_probe
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.inputs import arrays_of
from geoprep_models.networks.models import Model
from geoprep_models.networks.running import features, predicted_classes
from geoprep_models.recipes.schema import Data

_MOST_FOREST_SAMPLES = 50_000
_LABEL_SHARES = (0.01, 0.1)


def majority(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return np.full(len(unknown), np.bincount(known.labels).argmax())


def depth_zones(known: Examples, unknown: np.ndarray) -> np.ndarray:
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(max_leaf_nodes=12, min_samples_leaf=0.02, random_state=0)
    return tree.fit(known.features, known.labels, known.weights).predict(unknown)


def _neighbours(known: Examples, given: np.ndarray, unknown: np.ndarray, count: int, **settings: Any) -> np.ndarray:
    from sklearn.neighbors import KNeighborsClassifier

    neighbours = KNeighborsClassifier(min(count, len(given)), **settings).fit(given, known.labels)
    votes = neighbours.predict_proba(unknown) * known.class_weights[neighbours.classes_]
    return neighbours.classes_[votes.argmax(axis=1)]


def nearest_places(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return _neighbours(known, known.features, unknown, 5)


def nearest_features(known: Examples, unknown: np.ndarray) -> np.ndarray:
    mean, spread = known.features.mean(axis=0), known.features.std(axis=0) + 1e-3
    given, asked = (known.features - mean) / spread, (unknown - mean) / spread
    return _neighbours(known, given, asked, 10, weights="distance", metric="cosine")


def linear_probe(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return fit_probe(known, known.labels.max() + 1).predict(unknown)


def random_forest(known: Examples, unknown: np.ndarray) -> np.ndarray:
    """Weights change nothing in leaves of one sample, so a balanced forest's leaves hold five."""
    from sklearn.ensemble import RandomForestClassifier

    some = known[at_most(len(known.labels), _MOST_FOREST_SAMPLES)]
    threads, leaf = -1 if len(some.labels) > 2000 else 1, 5 if known.balance else 1
    forest = RandomForestClassifier(100, min_samples_leaf=leaf, n_jobs=threads, random_state=0)
    return forest.fit(some.features, some.labels, some.weights if known.balance else None).predict(unknown)


_METHODS = {
    "majority": majority,
    "depth": depth_zones,
    "position": nearest_places,
    "untrained": linear_probe,
    "forest": random_forest,
}


class Controls:
    """The controls' inputs, computed once for all folds."""

    def __init__(self, trial: Trial, home: Store, build: Callable[[], Model]) -> None:
        self._trial, self._home, at_home = trial, home, home is trial.store
        self._known = np.unique(np.concatenate([fold.known for fold in trial.folds]))
        self._tested = np.unique(trial.tested)
        untrained = self._untrained_encoder(build)
        if at_home:
            self._known = self._tested = np.union1d(self._known, self._tested)
        inputs = _control_features(home, self._known, untrained, places=at_home)
        self._asked = inputs if at_home else _control_features(trial.store, self._tested, untrained, places=False)
        widths = {name: values.shape[1] for name, values in self._asked.items()}
        self._given = {name: values for name, values in inputs.items() if values.shape[1] == widths.get(name)}

    @torch.no_grad()
    def _untrained_encoder(self, build: Callable[[], Model]) -> Encoder:
        """Random weights, with batch statistics measured so that its features are as well scaled as a trained one's."""
        with torch.random.fork_rng([]):
            torch.manual_seed(self._trial.facts.seed)
            encoder = build().encoder().to(self._trial.device)
        norms = [module for module in encoder.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = None
        some = self._known[at_most(len(self._known), 256 if norms else 0)]
        size = max(2, min(64, len(some)))
        batches = Batches(self._home, encoder.arrays, some, size, drop_last=True, device=self._trial.device)
        for batch in itertools.islice(batches.epoch(0), 4):
            encoder.train()(batch)
        return encoder.eval()

    def _guess(self, name: str, share: float = 1) -> np.ndarray:
        trial, parts = self._trial, []
        for fold in trial.folds:
            draws = np.random.default_rng(0).random(len(fold.known))
            known = fold.known[label_subset(trial.truth(fold.known, self._home), share, draws)]
            if name == "probe":
                given, asked = (trial.features(fold, trial.spec.modality, part) for part in (known, fold.tested))
            else:
                given = self._given[name][np.searchsorted(self._known, known)]
                asked = self._asked[name][np.searchsorted(self._tested, fold.tested)]
            labels = trial.truth(known, self._home)
            examples = Examples(given, labels, trial.home_clusters[known], trial.recipe.balance)
            parts.append(_METHODS.get(name, linear_probe)(examples, asked))
        return np.concatenate(parts)

    def guesses(self) -> dict[str, np.ndarray]:
        trial, found = self._trial, {name: self._guess(name) for name in self._given}
        for name in trial.facts.trained_controls:
            parts = [predicted_classes(trial.load(fold.number, name), trial.store, fold.tested) for fold in trial.folds]
            found[name] = np.concatenate(parts)
        return found

    def label_curve(self, with_all: dict[str, np.ndarray]) -> list[dict[str, float]]:
        """Accuracy with a share of the labels, where that leaves two or more for each class."""
        trial, with_all = self._trial, {"probe": self._guess("probe"), **with_all}
        count = float(np.mean([len(fold.known) for fold in trial.folds]))
        truth, classes = trial.truth(trial.tested), len(np.unique(trial.truth(self._known)))
        names = [name for name in ("probe", "untrained", "forest") if name in with_all]
        shares = [share for share in _LABEL_SHARES if share * count >= 2 * classes]
        points = {share: {name: self._guess(name, share) for name in names} for share in shares} | {1.0: with_all}
        return [
            {"share": share, "labels": round(share * count), **{n: float(np.mean(guesses[n] == truth)) for n in names}}
            for share, guesses in points.items()
        ]


def _control_features(store: Store, samples: np.ndarray, untrained: Encoder, places: bool) -> dict[str, np.ndarray]:
    """The input of each control that applies."""
    found = {"majority": np.zeros((len(samples), 0)), "untrained": features(untrained, store, samples)}
    if store.header.cell_size:
        arrays = arrays_of(store, "patch" if store.patch_shapes else "image", Data())
        found["forest"] = terrain_features(store, arrays, samples)
        found["depth"] = found["forest"][:, :1]
    if places and "x" in store:
        found["position"] = Layout.of(store).places[samples]
    return {name: found[name] for name in _METHODS if name in found}
