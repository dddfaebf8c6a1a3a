"""One class for each sample."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.results.metrics import Metrics, TrustScores
from geoprep.store.reader import Store
from geoprep.store.schema import VALIDATION
from geoprep_models.data.context import Context
from geoprep_models.data.subsets import at_most
from geoprep_models.evaluation.controls import Controls
from geoprep_models.evaluation.errors import reliability
from geoprep_models.evaluation.readings import readings
from geoprep_models.evaluation.trial import Trial
from geoprep_models.heads.base import Examples, Head
from geoprep_models.heads.calibration import calibrate
from geoprep_models.heads.ensemble import Ensemble
from geoprep_models.heads.folds import MOST_HELD_OUT
from geoprep_models.heads.linear import LinearHead
from geoprep_models.heads.process import Process
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.losses import class_weights
from geoprep_models.networks.models import SampleModel
from geoprep_models.networks.running import outputs
from geoprep_models.tasks.base import Learnt
from geoprep_models.tasks.categorical import Categorical
from geoprep_models.tasks.sampled import Sampled

_MOST_VALIDATED = 2000
_OF_PROBABILITIES = ("brier", "skill")


class ClassLoss(nn.Module):
    weights: Tensor

    def __init__(self, context: Context, balance: float, smoothing: float) -> None:
        super().__init__()
        counts = np.bincount(context.labels[context.labelled()], minlength=len(context.store.header.classes))
        self.register_buffer("weights", class_weights(counts, balance), persistent=False)
        self._smoothing = smoothing

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = nn.functional.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=self._smoothing)
        return (losses * self.weights[labels]).mean()


class Classes(Sampled, Categorical[SampleModel]):
    name = "classes"
    figures = ("accuracy", "macro_f1")

    def head(self, encoder: Encoder) -> Head:
        if self.spec.network.head == "process":
            return Process(len(self.outputs), "logits", encoder.columns)
        return Ensemble() if self.spec.network.head == "ensemble" else LinearHead(encoder.width, len(self.outputs))

    def targets(self, store: Store, samples: np.ndarray) -> np.ndarray:
        labels = store.header.classes.indices(store["label"][samples], within=self.spec.legend)
        return (labels[:, None] == np.arange(len(self.outputs))).astype(float)

    def taught(self, context: Context) -> np.ndarray:
        return np.isin(np.arange(len(self.outputs)), context.labels)

    def validation_scores(self, model: SampleModel, context: Context) -> dict[str, float]:
        samples = context.labelled(VALIDATION)
        logits, truth = self.logits_and_truth(model, context.store, samples[at_most(len(samples), _MOST_VALIDATED)])
        return {"validation_accuracy": float(np.mean(logits.argmax(axis=1) == truth))}

    def logits_and_truth(self, model: SampleModel, store: Store, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        samples = samples[at_most(len(samples), MOST_HELD_OUT)]
        logits = np.vstack([np.empty((0, len(self.outputs))), *outputs(model, store, model.arrays, samples)])
        return logits, self.labels_in(store)[samples]

    def finished(self, model: SampleModel, fits: list[Context], learnt: Learnt) -> list[SampleModel]:
        if learnt.head:
            calibrate(model.trust, *self.logits_and_truth(model, fits[0].store, fits[0].labelled(VALIDATION)))
        return super().finished(model, fits, learnt)

    def calibrate_head(self, model: SampleModel, outputs: np.ndarray, held: Examples) -> None:
        calibrate(model.trust, outputs, held.labels, model.tempered)

    def _probabilities(self, trial: Trial) -> np.ndarray:
        return torch.cat([self.estimates(trial.outputs(fold)).cpu() for fold in trial.folds]).numpy()

    def _chosen(self, trial: Trial, probabilities: np.ndarray) -> np.ndarray:
        """By the rule of the model that each tested sample was held out from."""
        parts = torch.from_numpy(probabilities).float().split([len(fold.tested) for fold in trial.folds])
        models = (trial.model(fold) for fold in trial.folds)
        return torch.cat([m.chosen(part.to(m.device)).cpu() for m, part in zip(models, parts, strict=True)]).numpy()

    def score(self, trial: Trial) -> Metrics:
        ours, learns = self._probabilities(trial), self.spec.network.encoder != "none"
        build = self.build if learns else None
        controls = None if trial.home is None else Controls(trial, trial.home, self.targets, build)
        theirs = controls.estimates() if controls else {}
        guesses = {name: self._chosen(trial, shares) for name, shares in theirs.items()}
        metrics = self.metrics(
            trial,
            trial.confusions(self._chosen(trial, ours)),
            {name: trial.confusions(guess) for name, guess in guesses.items()},
        )
        width = min(len(trial.legend), len(self.outputs) + 1)
        errors, padded = self.errors(trial, width), self.padded(ours, width)
        metrics["test"] = errors.scores(padded, _OF_PROBABILITIES, metrics["test"])
        for name, shares in ((name, self.padded(shares, width)) for name, shares in theirs.items()):
            metrics["controls"][name] = errors.scores(shares, _OF_PROBABILITIES, metrics["controls"][name])
            metrics["lead"][name] = errors.lead(padded, shares, _OF_PROBABILITIES, metrics["lead"][name])
        metrics["reliability"] = {"probability": reliability(padded, errors.truth, np.arange(1, 10) / 10)}
        self.explain(metrics, trial, errors, padded)
        if all(trial.model(fold).trust.calibrated for fold in trial.folds):
            metrics["trust"] = _trust_scores(trial, ours)
        if controls and learns and trial.home is trial.store:
            metrics["probes"], retrieval = readings(trial, self.figures)
            metrics["label_curve"] = controls.label_curve(theirs)
            if retrieval:
                metrics["retrieval"] = retrieval
        return metrics

    def held_out_answers(self, trial: Trial) -> dict[str, np.ndarray]:
        shares = self._probabilities(trial)
        columns = {f"p_{name}": column for name, column in zip(self.outputs, shares.T, strict=True)}
        return {"predicted": np.array(self.outputs, object)[self._chosen(trial, shares)], **columns}

    def picture_table(self, rows: np.ndarray) -> dict[str, Any]:
        shares = {f"p({name})": column.round(5) for name, column in zip(self.outputs, rows.T, strict=True)}
        return {"class": np.array(self.outputs)[rows.argmax(axis=1)], **shares}


def _trust_scores(trial: Trial, probabilities: np.ndarray) -> TrustScores:
    """How well the probabilities and the conformal sets held up on the tested samples."""
    truth = trial.truth(trial.tested)
    shares = torch.from_numpy(probabilities).split([len(fold.tested) for fold in trial.folds])
    sets = torch.cat([trial.model(f).trust.in_set(part) for f, part in zip(trial.folds, shares, strict=True)]).numpy()
    confidence, guesses = (part.numpy() for part in torch.cat(shares).max(dim=1))
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - (guesses == truth))
    return {
        "coverage": float((sets & (np.arange(sets.shape[1]) == truth[:, None])).any(axis=1).mean()),
        "set_size": float(sets.sum(axis=1).mean()),
        "calibration_error": float(abs(gaps).sum() / len(truth)),
    }
