"""What the tasks that choose among classes share: calibration, scores from confusions, and map layers."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from geoprep.results.metrics import Figure, Metrics
from geoprep.runtime.errors import listing
from geoprep.store.reader import Store
from geoprep.store.schema import TEST
from geoprep_models.data.context import Context
from geoprep_models.evaluation.scores import lead, scores
from geoprep_models.evaluation.trial import Trial
from geoprep_models.heads.calibration import calibrate
from geoprep_models.networks.models import Model
from geoprep_models.tasks.base import Layer, Task


class Categorical[M: Model](Task[M]):
    estimate_name = "probabilities"
    figures: ClassVar[tuple[Figure, ...]]

    @classmethod
    def described(cls, context: Context) -> dict[str, Any]:
        return {"classes": context.store.header.classes.to_json() if (context.labels >= 0).any() else []}

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.spec.legend.names

    def output_facts(self) -> dict[str, Any]:
        return {"classes": self.outputs, "class_codes": self.spec.legend.values}

    @abstractmethod
    def logits_and_truth(self, model: M, store: Store, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of some of these labelled samples, or of random pixels of them."""

    def calibrate_from_folds(self, models: list[M], fits: list[Context]) -> None:
        parts = [
            self.logits_and_truth(model, fit.store, np.flatnonzero((fit.roles == TEST) & (fits[-1].labels >= 0)))
            for model, fit in zip(models[:-1], fits[:-1], strict=True)
        ]
        logits, labels = map(np.concatenate, zip(*parts, strict=True))
        calibrate(models[-1].trust, logits, labels, models[-1].tempered)

    def metrics(self, trial: Trial, model: np.ndarray, controls: dict[str, np.ndarray]) -> Metrics:
        """From each method's confusions by block."""
        names, support = np.array(trial.legend.names), model.sum(axis=(0, 2))
        metrics = trial.metrics(
            scores(model, trial.legend.names, self.figures),
            {name: scores(control, trial.legend.names, self.figures) for name, control in controls.items()},
            {name: lead(model, control, self.figures) for name, control in controls.items()},
        )
        untaught = names[(support > 0) & ~np.isin(names, trial.facts.taught)]
        if len(untaught):
            metrics["notes"].append(
                f"Tested, but missing from the training labels (in one fold at least): {listing(untaught)}."
            )
        if not support.all():
            metrics["notes"].append(f"Not in the test set, so left out of the means: {listing(names[support == 0])}.")
        return metrics

    def estimates(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(dim=1)

    def layers(self, model: M) -> dict[str, Layer]:
        legend = self.spec.legend
        layers = {
            "classes": Layer(("class",), max(legend.values), legend),
            "probabilities": Layer(legend.names),
            "entropy": Layer(("entropy",)),
        }
        if model.trust.calibrated:
            layers["set_size"] = Layer(("classes in the 90% set",), max(legend.values))
        return layers

    def layer_values(self, model: M, estimates: Tensor) -> dict[str, Tensor]:
        codes = torch.tensor(self.spec.legend.values, device=estimates.device)
        entropy = torch.special.entr(estimates).sum(dim=1) / math.log(max(len(codes), 2))
        return {
            "classes": codes[model.chosen(estimates)],
            "probabilities": estimates,
            "entropy": entropy,
            "set_size": model.trust.in_set(estimates).sum(dim=1),
            "doubt": entropy,
        }
