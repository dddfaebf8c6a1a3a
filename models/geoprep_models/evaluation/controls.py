"""What a model must beat. Each control has the model's labels, layers and context, and weighs classes as it does.

A control takes examples and the features of further samples, and gives their probabilities or values.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from geoprep.bands import height_index
from geoprep.context import CONTEXT, POSITION
from geoprep.splits.layout import Layout
from geoprep.splits.strata import strata_of
from geoprep.store.reader import Store
from geoprep_models.data.batches import Batches
from geoprep_models.data.subsets import at_most, label_subset
from geoprep_models.evaluation.kriging import kriging
from geoprep_models.evaluation.terrain_features import terrain_features
from geoprep_models.evaluation.trial import Trial
from geoprep_models.heads.base import Examples
from geoprep_models.heads.calibration import log_shares
from geoprep_models.heads.linear import fit_probe
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.inputs import arrays_of
from geoprep_models.networks.models import Model
from geoprep_models.networks.running import features, outputs
from geoprep_models.recipes.schema import Data

type Targets = Callable[[Store, np.ndarray], np.ndarray]  # of some samples, as (sample, output)

_TREES, _MOST_FOREST_SAMPLES, _MOST_TREE_SAMPLES = 100, 50_000, 10_000
_LABEL_SHARES = (0.01, 0.1)


def training_mean(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return np.tile(known.means, (len(unknown), 1))


def _regressed(regressor: Any, known: Examples, unknown: np.ndarray) -> np.ndarray:
    """Squared errors on flags split a tree as the Gini index does, so one regression serves classes and values."""
    targets = known.matrix[:, 0] if known.matrix.shape[1] == 1 else known.matrix
    fitted = regressor.fit(known.features, targets, known.weights if known.balance else None)
    return fitted.predict(unknown).reshape(len(unknown), -1)


def depth_zones(known: Examples, unknown: np.ndarray) -> np.ndarray:
    from sklearn.tree import DecisionTreeRegressor

    return _regressed(DecisionTreeRegressor(max_leaf_nodes=12, min_samples_leaf=0.02, random_state=0), known, unknown)


def random_forest(known: Examples, unknown: np.ndarray, leaf: int = 5, share: float | str = "sqrt") -> np.ndarray:
    from sklearn.ensemble import RandomForestRegressor

    some = known[at_most(len(known.labels), _MOST_FOREST_SAMPLES)]
    count = len(some.labels)
    settings = {
        "n_jobs": -1 if count > 500 else 1,
        "max_samples": _MOST_TREE_SAMPLES if count > _MOST_TREE_SAMPLES else None,
    }
    forest = RandomForestRegressor(_TREES, min_samples_leaf=leaf, max_features=share, random_state=0, **settings)
    return _regressed(forest, some, unknown)


def _neighbours(known: Examples, given: np.ndarray, unknown: np.ndarray, count: int, **settings: Any) -> np.ndarray:
    from sklearn.neighbors import KNeighborsRegressor

    neighbours = KNeighborsRegressor(min(count, len(given)), **settings)
    return neighbours.fit(given, known.matrix * known.weights[:, None]).predict(unknown)


def nearest_places(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return _neighbours(known, known.features, unknown, 5)


def nearest_features(known: Examples, unknown: np.ndarray) -> np.ndarray:
    mean, spread = known.features.mean(axis=0), known.features.std(axis=0) + 1e-3
    given, asked = (known.features - mean) / spread, (unknown - mean) / spread
    return _neighbours(known, given, asked, 10, weights="distance", metric="cosine")


def linear_probe(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return np.exp(log_shares(fit_probe(known, known.matrix.shape[1]).logits(unknown)))


class Controls:
    """The controls' inputs, computed once for all folds. `build` makes an untrained model, if that is to be one."""

    def __init__(self, trial: Trial, home: Store, targets: Targets, build: Callable[[], Model] | None) -> None:
        self._trial, self._home, self._targets, at_home = trial, home, targets, home is trial.store
        self._known = np.unique(np.concatenate([fold.known for fold in trial.folds]))
        self._tested = np.unique(trial.tested)
        untrained = self._untrained_encoder(build) if build else None
        if at_home:
            self._known = self._tested = np.union1d(self._known, self._tested)
        inputs = self._inputs(home, self._known, untrained)
        self._asked = inputs if at_home else self._inputs(trial.store, self._tested, untrained)
        widths = {name: values.shape[1] for name, values in self._asked.items()}
        self._given = {name: values for name, values in inputs.items() if values.shape[1] == widths.get(name)}
        # Leaves of one sample choose classes best; probabilities, values and weights need more.
        plain = trial.recipe.network.head == "linear" and not trial.recipe.balance and not trial.spec.values
        forest = functools.partial(random_forest, leaf=1 if plain else 5, share=0.2 if trial.spec.context else "sqrt")
        self._methods: dict[str, Callable[[Examples, np.ndarray], np.ndarray]] = {
            "majority": training_mean,
            "depth": depth_zones,
            "position": nearest_places,
            "kriging": kriging,
            "untrained": linear_probe,
            "probe": linear_probe,
            "forest": forest,
            "forest_xy": forest,
        }

    def _inputs(self, store: Store, samples: np.ndarray, untrained: Encoder | None) -> dict[str, np.ndarray]:
        """Of each control that applies. The terrain starts with each band's own value."""
        found, bands = {"majority": np.zeros((len(samples), 0))}, store.header.band_info
        if untrained:
            found["untrained"] = features(untrained, store, samples)
        if not store.header.cell_size:
            return found
        if self._trial.spec.context:
            terrain = store.array(CONTEXT).read(samples)[:, : -len(POSITION)]
        else:
            terrain = terrain_features(
                store, arrays_of(store, "patch" if store.patch_shapes else "image", Data()), samples
            )
        found |= {"depth": terrain[:, [height_index(bands) or 0]], "forest": terrain}
        if self._home is self._trial.store:
            places = Layout.of(store).places[samples]
            places -= places.mean(axis=0)
            drift = [place for place, band in enumerate(bands) if band.kind != "category"]
            found |= {"position": places, "kriging": np.hstack([places, terrain[:, drift]])}
            found["forest_xy"] = np.hstack([terrain, places @ [[1, 0, 1, 1], [0, 1, 1, -1]]])
        return found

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

    def _estimate(self, name: str, share: float = 1) -> np.ndarray:
        trial, parts, strata = self._trial, [], strata_of(self._home)
        for fold in trial.folds:
            draws = np.random.default_rng(0).random(len(fold.known))
            known = fold.known[label_subset(strata[fold.known], share, draws)]
            if name == "probe":
                given, asked = (trial.features(fold, trial.spec.modality, part) for part in (known, fold.tested))
            else:
                given = self._given[name][np.searchsorted(self._known, known)]
                asked = self._asked[name][np.searchsorted(self._tested, fold.tested)]
            targets = self._targets(self._home, known)
            labels = strata[known] if trial.spec.values else targets.argmax(axis=1)
            examples = Examples(given, labels, trial.home_clusters[known], trial.recipe.balance, targets)
            parts.append(self._in_range(self._methods[name], examples, asked))
        return np.concatenate(parts)

    def _in_range(self, method: Callable[..., np.ndarray], known: Examples, asked: np.ndarray) -> np.ndarray:
        """Shares sum to 1. Values are each learnt from the samples that have them, and keep to their range."""
        spec = self._trial.spec
        if spec.shares or not spec.values:
            shares = method(known[np.isfinite(known.matrix).all(axis=1)], asked).clip(min=0) + 1e-9
            return shares / shares.sum(axis=1, keepdims=True)
        columns = np.zeros((len(asked), len(spec.values)))
        for output, values in enumerate(known.matrix.T):
            some = replace(known, targets=values[:, None])[np.isfinite(values)]
            if len(some.labels):
                columns[:, output] = method(some, asked)[:, 0].clip(some.matrix.min(), some.matrix.max())
        return columns

    def estimates(self) -> dict[str, np.ndarray]:
        trial = self._trial
        found = {name: self._estimate(name) for name in self._methods if name in self._given}
        for name in trial.facts.trained_controls:
            parts: list[np.ndarray] = []
            for fold in trial.folds:
                twin = trial.load(fold.number, name)
                parts += outputs(twin, trial.store, twin.arrays, fold.tested)
            found[name] = np.vstack(parts) if trial.spec.values else np.exp(log_shares(np.vstack(parts)))
        return found

    def label_curve(self, with_all: dict[str, np.ndarray]) -> list[dict[str, float]]:
        """Accuracy with a share of the labels, where that leaves two or more for each class."""
        trial, with_all = self._trial, {"probe": self._estimate("probe"), **with_all}
        count = float(np.mean([len(fold.known) for fold in trial.folds]))
        truth, classes = trial.truth(trial.tested), len(np.unique(trial.truth(self._known)))
        names = [name for name in ("probe", "untrained", "forest") if name in with_all]
        shares = [share for share in _LABEL_SHARES if share * count >= 2 * classes]
        points = {share: {name: self._estimate(name, share) for name in names} for share in shares} | {1.0: with_all}
        return [
            {"share": share, "labels": round(share * count)}
            | {name: float(np.mean(estimates[name].argmax(axis=1) == truth)) for name in names}
            for share, estimates in points.items()
        ]
