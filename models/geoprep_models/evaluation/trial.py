"""Which samples a run is scored on, and which its controls may learn from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from geoprep.labels.legend import Legend
from geoprep.results.metrics import Metrics, Scores
from geoprep.results.run import SAW_EVERYTHING, RunFacts
from geoprep.runtime.arguments import display_name
from geoprep.store.reader import Store
from geoprep_models.evaluation.scores import confusions
from geoprep_models.networks.models import ModelSpec
from geoprep_models.networks.running import features, positions
from geoprep_models.recipes.schema import Recipe

_FEW_BLOCKS = 8


@dataclass(frozen=True)
class Fold:
    number: int | None  # None is the final model
    known: np.ndarray  # samples of the home store
    tested: np.ndarray  # samples of the tested store


@dataclass
class Trial:
    facts: RunFacts
    recipe: Recipe
    spec: ModelSpec
    load: Callable[[int | None, str], Any]  # a fold's model, or its twin trained as a control, on the device
    device: torch.device
    store: Store
    clusters: np.ndarray
    home: Store | None  # the store that the run learnt from, if it can still be found
    home_clusters: np.ndarray
    folds: list[Fold]
    legend: Legend  # the run's classes, then any that only the tested store has
    others: Callable[[], list[Store]] = list  # the run's further stores, when it is tested at home
    notes: list[str] = field(default_factory=list)
    fine_tuned: Callable[[Trial, Fold, tuple[str, ...]], np.ndarray] | None = None  # guesses after further training
    _models: dict[int | None, Any] = field(default_factory=dict)
    _features: dict[tuple[int | None, str], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @cached_property
    def tested(self) -> np.ndarray:
        return np.concatenate([fold.tested for fold in self.folds])

    def model(self, fold: Fold) -> Any:
        if fold.number not in self._models:
            if self.spec.network.head != "process":  # other models may be large
                self._models.clear()
            self._models[fold.number] = self.load(fold.number, "model")
        return self._models[fold.number]

    def features(self, fold: Fold, kind: str, samples: np.ndarray) -> np.ndarray:
        """One encoder's features of samples of the tested store, each computed once."""
        key = (None if self.facts.saw == SAW_EVERYTHING else fold.number, kind)
        if key not in self._features:
            self._features[key] = np.empty(0, int), np.empty((0, self.model(fold).encoder(kind).width), np.float32)
        done, values = self._features[key]
        new = np.setdiff1d(samples, done)
        if len(new):
            done = np.append(done, new)
            values = np.vstack([values, features(self.model(fold).encoder(kind), self.store, new)])
            self._features[key] = done, values = np.sort(done), values[np.argsort(done)]
        return values[np.searchsorted(done, samples)]

    @torch.no_grad()
    def outputs(self, fold: Fold) -> torch.Tensor:
        """Of a fold's model for its tested samples, on the model's device."""
        model = self.model(fold)
        features, position = self.features(fold, model.modality, fold.tested), positions(model, self.store, fold.tested)
        return model.answer(
            *(torch.from_numpy(part).to(model.device) for part in (features, position) if part is not None)
        )

    def truth(self, samples: np.ndarray, store: Store | None = None) -> np.ndarray:
        """Labels, by default of the tested store, as indices into the trial's legend. Classes are matched by name."""
        store = store or self.store
        return store.header.classes.indices(store["label"][samples], within=self.legend)

    def confusions(self, guesses: np.ndarray, samples: np.ndarray | None = None) -> np.ndarray:
        samples = self.tested if samples is None else samples
        return confusions(self.truth(samples), guesses, *self.blocks(samples), len(self.legend))

    def blocks(self, samples: np.ndarray) -> tuple[np.ndarray, int]:
        """The samples' blocks, numbered over all tested samples, and the number of those."""
        numbers = np.unique(self.clusters[self.tested])
        return np.searchsorted(numbers, self.clusters[samples]), len(numbers)

    def metrics(self, model: Scores, controls: dict[str, Scores], lead: dict[str, Scores]) -> Metrics:
        at_home, blocks, notes = self.home is self.store, self.blocks(self.tested)[1], list(self.notes)
        if at_home and self.facts.split["by"] == "random" and "x" in self.store:
            notes.append("The split is random: test patches overlap training ones, so these scores flatter the model.")
        if blocks < _FEW_BLOCKS:
            notes.append(
                f"The test set has only {blocks} block(s), so the intervals are unreliable. Folds would test all."
            )
        return {
            "recipe": self.recipe.name,
            "store": display_name(self.store),
            "synthetic": self.store.header.synthetic,
            "split": self.facts.split if at_home else {"by": "another store"},
            "classes": list(self.legend.names),
            "test": {**model, "samples": len(self.tested), "blocks": blocks},
            "controls": controls,
            "lead": lead,
            "notes": notes,
        }
