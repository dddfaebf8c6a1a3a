"""One class for each sample."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from geoprep.results.metrics import Metrics, TrustScores
from geoprep.runtime.json_files import write_json
from geoprep.store.reader import Store
from geoprep.store.schema import TEST, TRAIN, VALIDATION
from geoprep_models.data.context import Context
from geoprep_models.data.subsets import at_most
from geoprep_models.evaluation.controls import Controls
from geoprep_models.evaluation.readings import projection_2d, readings
from geoprep_models.evaluation.trial import Fold, Trial
from geoprep_models.heads.applicability import Space, fit_applicability
from geoprep_models.heads.base import Examples, Head
from geoprep_models.heads.calibration import calibrate
from geoprep_models.heads.ensemble import Ensemble
from geoprep_models.heads.folds import MOST_HELD_OUT, buffered_folds, held_out
from geoprep_models.heads.linear import LinearHead
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.losses import class_weights
from geoprep_models.networks.models import SampleModel
from geoprep_models.networks.running import features, outputs, predicted_classes
from geoprep_models.tasks.base import Learnt
from geoprep_models.tasks.categorical import Categorical

_MOST_UNLABELLED, _MOST_VALIDATED = 1500, 2000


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


class Classes(Categorical[SampleModel]):
    name = "classes"
    figures = ("accuracy", "macro_f1")

    def build(self, download: bool = False) -> SampleModel:
        return SampleModel(self.spec, self._head, download)

    def _head(self, encoder: Encoder) -> Head | None:
        if not self.outputs:
            return None
        if self.spec.network.head == "ensemble":
            return Ensemble(len(self.outputs), encoder.learned_width)
        return LinearHead(encoder.width, len(self.outputs))

    def embedder(self, model: SampleModel) -> SampleModel:
        return model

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
        store = fits[0].store
        if learnt.head:
            calibrate(model.trust, *self.logits_and_truth(model, store, fits[0].labelled(VALIDATION)))
        labelled = np.any([context.labels >= 0 for context in fits], axis=0)
        others = np.flatnonzero((store["label"] < 0) & (fits[-1].roles != TEST) & self.spec.reads_terrain)
        samples = np.union1d(np.flatnonzero(labelled), others[at_most(len(others), _MOST_UNLABELLED)])
        values = features(model.encoder(), store, samples)
        with threadpool_limits(1):  # the matrices are small enough that threads only get in each other's way
            return [self._fitted(copy.deepcopy(model), context, samples, values, learnt) for context in fits]

    def _fitted(
        self, model: SampleModel, context: Context, samples: np.ndarray, values: np.ndarray, learnt: Learnt
    ) -> SampleModel:
        """`values` are the features of `samples`, some of which have no label."""
        labels, encoder = context.labels[samples], model.encoder()
        known = samples[labels >= 0]
        examples = Examples(values[labels >= 0], labels[labels >= 0], context.clusters[known], context.recipe.balance)
        choosing = calibrating = buffered_folds(context.store, known, examples.clusters)
        if self.spec.reads_terrain:
            space = Space.of(values, encoder.learned_width, encoder.level, labels)
            fit_applicability(model.trust, space, examples.features, choosing)
        if learnt.head or model.head is None:
            return model
        if learnt.from_labels:  # then only the validation samples are new to the encoder
            training, validation = (np.flatnonzero(context.roles[known] == role) for role in (TRAIN, VALIDATION))
            calibrating = [(training, validation)] if len(training) and len(validation) else []
        logits = model.head.fit(examples, choosing, calibrating)
        calibrate(model.trust, logits, examples.labels[held_out(calibrating)])
        return model

    def score(self, trial: Trial) -> Metrics:
        logits = [_tested_logits(trial, fold) for fold in trial.folds]
        controls = None if trial.home is None else Controls(trial, trial.home, self.build)
        guesses = controls.guesses() if controls else {}
        metrics = self.metrics(
            trial,
            trial.confusions(torch.cat(logits).argmax(dim=1).numpy()),
            {name: trial.confusions(guess) for name, guess in guesses.items()},
        )
        if all(trial.model(fold).trust.calibrated for fold in trial.folds):
            metrics["trust"] = _trust_scores(trial, logits)
        if controls and trial.home is trial.store:
            metrics["probes"], retrieval = readings(trial, self.figures)
            metrics["label_curve"] = controls.label_curve(guesses)
            if retrieval:
                metrics["retrieval"] = retrieval
        return metrics

    def held_out_answers(self, trial: Trial) -> dict[str, np.ndarray]:
        guesses = [predicted_classes(trial.model(fold), trial.store, fold.tested) for fold in trial.folds]
        return {"predicted": np.array(self.outputs, object)[np.concatenate(guesses)]}

    def illustrate(self, model: SampleModel, context: Context, run: Path) -> None:
        write_json(run / "embedding.json", projection_2d(model, context.store))

    def read_picture(self, model: SampleModel, picture: Tensor, size: tuple[int, int]) -> tuple[np.ndarray, None]:
        return self.estimates(model(picture))[0].cpu().numpy(), None

    def picture_table(self, rows: np.ndarray) -> dict[str, Any]:
        shares = {f"p({name})": column.round(5) for name, column in zip(self.outputs, rows.T, strict=True)}
        return {"class": np.array(self.outputs)[rows.argmax(axis=1)], **shares}


@torch.no_grad()
def _tested_logits(trial: Trial, fold: Fold) -> Tensor:
    model = trial.model(fold)
    return model.answer(torch.from_numpy(trial.features(fold, model.modality, fold.tested)).to(model.device)).cpu()


def _trust_scores(trial: Trial, logits: list[Tensor]) -> TrustScores:
    """How well the probabilities and the conformal sets held up on the tested samples."""
    truth, shares = trial.truth(trial.tested), [part.softmax(dim=1) for part in logits]
    sets = torch.cat([trial.model(f).trust.in_set(part) for f, part in zip(trial.folds, shares, strict=True)]).numpy()
    confidence, guesses = (part.numpy() for part in torch.cat(shares).max(dim=1))
    gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), confidence - (guesses == truth))
    return {
        "coverage": float((sets & (np.arange(sets.shape[1]) == truth[:, None])).any(axis=1).mean()),
        "set_size": float(sets.sum(axis=1).mean()),
        "calibration_error": float(abs(gaps).sum() / len(truth)),
    }
