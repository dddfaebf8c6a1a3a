"""What a classifier must beat. Each control learns from exactly the labels that the model was given."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep_models.data.batches import Batches
from geoprep_models.devices import choose_device
from geoprep_models.evaluation.probes import at_most, fit_probe
from geoprep_models.evaluation.terrain_features import terrain_features
from geoprep_models.inference.features import features
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.inputs import arrays_of
from geoprep_models.networks.models import Classifier, ModelSpec, build_model
from geoprep_models.recipes.schema import Data

_MOST_FOREST_SAMPLES = 50_000


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray
    clusters: np.ndarray


Method = Callable[[Examples, np.ndarray], np.ndarray]


def majority(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return np.full(len(unknown), np.bincount(known.labels).argmax())


def depth_zones(known: Examples, unknown: np.ndarray) -> np.ndarray:
    tree = DecisionTreeClassifier(max_leaf_nodes=12, min_samples_leaf=0.02, random_state=0)
    return tree.fit(known.features, known.labels).predict(unknown)


def nearest_places(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return KNeighborsClassifier(min(5, len(known.labels))).fit(known.features, known.labels).predict(unknown)


def nearest_features(known: Examples, unknown: np.ndarray) -> np.ndarray:
    mean, spread = known.features.mean(axis=0), known.features.std(axis=0) + 1e-3
    neighbours = KNeighborsClassifier(min(10, len(known.labels)), weights="distance", metric="cosine")
    return neighbours.fit((known.features - mean) / spread, known.labels).predict((unknown - mean) / spread)


def linear_probe(known: Examples, unknown: np.ndarray) -> np.ndarray:
    return fit_probe(known.features, known.labels, known.clusters, known.labels.max() + 1).predict(unknown)


def random_forest(known: Examples, unknown: np.ndarray) -> np.ndarray:
    some = at_most(len(known.labels), _MOST_FOREST_SAMPLES)
    forest = RandomForestClassifier(100, n_jobs=-1 if len(some) > 2000 else 1, random_state=0)
    return forest.fit(known.features[some], known.labels[some]).predict(unknown)


METHODS: dict[str, Method] = {
    "majority": majority,
    "depth": depth_zones,
    "position": nearest_places,
    "untrained": linear_probe,
    "forest": random_forest,
}


def untrained_encoder(spec: ModelSpec, store: Store, samples: np.ndarray, seed: int) -> Encoder:
    """Random weights, with batch statistics measured so that its features are as well scaled as a trained one's."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = build_model(spec)
    assert isinstance(model, Classifier)
    encoder = model.encoder().to(choose_device())
    norms = [module for module in encoder.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = None
    some = samples[at_most(len(samples), 256 if norms else 0)]
    batches = Batches(store, encoder.arrays, some, max(2, min(64, len(some))), drop_last=True, device=model.device)
    with torch.no_grad():
        for batch in itertools.islice(batches.epoch(0), 4):
            encoder.train()(batch)
    return encoder.eval()


def control_features(store: Store, samples: np.ndarray, untrained: Encoder, places: bool) -> dict[str, np.ndarray]:
    """The input of each control that applies."""
    found = {"majority": np.zeros((len(samples), 0)), "untrained": features(untrained, store, samples)}
    if store.header.cell_size:
        arrays = arrays_of(store, "patch" if store.patch_shapes else "image", Data())
        found["forest"] = terrain_features(store, arrays, samples)
        found["depth"] = found["forest"][:, :1]
    if places and "x" in store:
        found["position"] = Layout.of(store).places[samples]
    return {name: found[name] for name in METHODS if name in found}
