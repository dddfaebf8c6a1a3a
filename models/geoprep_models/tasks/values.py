"""Numbers for each sample: measurements, or shares of cover that sum to 1."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from geoprep.labels.legend import name_key
from geoprep.results.metrics import Metrics, Scores
from geoprep.store.reader import Store
from geoprep_models.data.context import Context
from geoprep_models.evaluation.controls import Controls
from geoprep_models.evaluation.errors import reliability
from geoprep_models.evaluation.trial import Trial
from geoprep_models.heads.process import Process
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.models import SampleModel
from geoprep_models.tasks.base import Layer
from geoprep_models.tasks.sampled import Sampled

_FIGURES = ("r2", "rmse", "skill")


class Values(Sampled):
    """Whatever the recipe, the head is a Gaussian process, which calibrates itself."""

    name = estimate_name = "values"

    @classmethod
    def described(cls, context: Context) -> dict[str, Any]:
        return {"values": context.store.header.values, "shares": context.store.header.shares}

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(self.spec.values)

    def output_facts(self) -> dict[str, Any]:
        return {"values": self.outputs, "shares": self.spec.shares}

    def head(self, encoder: Encoder) -> Process:
        return Process(len(self.outputs), "shares" if self.spec.shares else "values", encoder.columns)

    def targets(self, store: Store, samples: np.ndarray) -> np.ndarray:
        """A share that a store lacks is 0."""
        theirs = dict(zip(map(name_key, store.header.values), store["values"][samples].T, strict=True))
        lacking = np.full(len(samples), 0 if self.spec.shares else np.nan)
        return np.column_stack([theirs.get(name_key(name), lacking) for name in self.outputs]).astype(float)

    def taught(self, context: Context) -> np.ndarray:
        return np.isfinite(self.targets(context.store, np.flatnonzero(context.labels >= 0))).any(axis=0)

    def estimates(self, outputs: Tensor) -> Tensor:
        return outputs

    def _interval(self, model: SampleModel, estimates: Tensor) -> tuple[Tensor, Tensor]:
        assert isinstance(model.head, Process)
        return model.head.intervals(estimates)

    def _held_out(self, trial: Trial) -> np.ndarray:
        """As (estimate / low / high, tested sample, output)."""
        parts = []
        for fold in trial.folds:
            estimates = trial.outputs(fold)
            parts.append(torch.stack([estimates, *self._interval(trial.model(fold), estimates)]).cpu().numpy())
        return np.hstack(parts)

    def score(self, trial: Trial) -> Metrics:
        (ours, low, high), errors = self._held_out(trial), self.errors(trial, len(self.outputs))
        theirs = {} if trial.home is None else Controls(trial, trial.home, self.targets, None).estimates()
        figures = (*_FIGURES, "brier") if self.spec.shares else _FIGURES
        truth = errors.truth.astype(np.float32)
        inside, known = (low <= truth) & (truth <= high), np.isfinite(truth)
        test = errors.scores(ours, figures, {"coverage": float(inside.sum() / known.sum())})
        test["per_value"] = {}
        for output, name in enumerate(self.outputs):
            if count := int(known[:, output].sum()):
                own: Scores = {"samples": count, "coverage": float(inside[:, output].sum() / count)}
                test["per_value"][name] = errors.of_output(output).scores(ours[:, [output]], _FIGURES, own)
        metrics = trial.metrics(
            test,
            {name: errors.scores(values, figures, {}) for name, values in theirs.items()},
            {name: errors.lead(ours, values, figures, {}) for name, values in theirs.items()},
        )
        metrics["reliability"] = {
            name: reliability(ours[:, n], errors.truth[:, n]) for n, name in enumerate(self.outputs)
        }
        self.explain(metrics, trial, errors, ours)
        return metrics

    def held_out_answers(self, trial: Trial) -> dict[str, np.ndarray]:
        return {
            f"{name}_{ending}": values[:, output]
            for ending, values in zip(("predicted", "low", "high"), self._held_out(trial), strict=True)
            for output, name in enumerate(self.outputs)
        }

    def layers(self, model: SampleModel) -> dict[str, Layer]:
        return dict.fromkeys(("values", "low", "high"), Layer(self.outputs))

    def layer_values(self, model: SampleModel, estimates: Tensor) -> dict[str, Tensor]:
        assert isinstance(model.head, Process)
        (low, high), (least, most) = self._interval(model, estimates), model.head.bounds
        return {"values": estimates, "low": low, "high": high, "doubt": ((high - low) / (most - least + 1e-9)).amax(1)}

    def picture_table(self, rows: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.outputs, rows.T, strict=True))
