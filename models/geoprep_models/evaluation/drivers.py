"""What drives a model that reads a context: held-out importance of its named predictors, and response curves."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from geoprep.context import CONTEXT
from geoprep.results.metrics import Drivers, Response
from geoprep_models.data.subsets import at_most
from geoprep_models.evaluation.errors import Errors
from geoprep_models.evaluation.trial import Trial
from geoprep_models.networks.context import ContextEncoder
from geoprep_models.networks.running import positions

_MOST_SAMPLES, _MOST_AVERAGED, _CURVES, _STEPS = 1000, 100, 6, np.linspace(0.02, 0.98, 15)
_POSITION, _LEARNED = "position", "learned features"


class _Asker:
    """Some tested samples, whose features can be changed before their own fold's model answers."""

    def __init__(self, trial: Trial, estimates: Callable[[Tensor], Tensor]) -> None:
        self.rows, self._estimates = at_most(len(trial.tested), _MOST_SAMPLES), estimates
        self.samples = trial.tested[self.rows]
        self._folds = np.repeat(np.arange(len(trial.folds)), [len(fold.tested) for fold in trial.folds])[self.rows]
        self._models = [trial.model(fold) for fold in trial.folds]
        parts = [trial.features(fold, "patch", self.samples[self._folds == n]) for n, fold in enumerate(trial.folds)]
        position = positions(self._models[0], trial.store, self.samples)
        assert position is not None
        self.width, self.inputs = parts[0].shape[1], np.hstack([np.vstack(parts), position])

    @torch.no_grad()
    def answers(self, columns: list[int], donors: np.ndarray, asked: np.ndarray | None = None) -> np.ndarray:
        """With these columns taken from other samples. `asked` must be in order."""
        asked = np.arange(len(donors)) if asked is None else asked
        inputs = self.inputs[asked]
        inputs[:, columns] = self.inputs[donors][:, columns]
        parts = (torch.from_numpy(inputs[self._folds[asked] == number]) for number in range(len(self._models)))
        outputs = [
            model.answer(*part.to(model.device).tensor_split([self.width], dim=1))
            for model, part in zip(self._models, parts, strict=True)
            if len(part)
        ]
        return self._estimates(torch.cat(outputs)).cpu().numpy()


def drivers(trial: Trial, errors: Errors, estimates: Callable[[Tensor], Tensor]) -> Drivers:
    """Importance is the skill lost when a predictor, or a scale's predictors together, are shuffled among samples."""
    asker, encoder = _Asker(trial, estimates), trial.model(trial.folds[-1]).encoder()
    assert isinstance(encoder, ContextEncoder)
    outputs = len(trial.spec.values or trial.spec.classes)
    errors = replace(
        errors, truth=errors.truth[asker.rows, :outputs], training_means=errors.training_means[asker.rows, :outputs]
    )
    named, scales = defaultdict(list), defaultdict(list)
    for column, source in enumerate(encoder.context.sources, encoder.learned_width):
        predictor = encoder.context.predictors[source]
        named[source].append(column)
        scales[f"terrain at {predictor.scale} cells" if predictor.scale else predictor.name].append(column)
    scales[_POSITION] = list(range(asker.width, asker.inputs.shape[1]))
    if encoder.learned_width:
        scales[_LEARNED] = list(range(encoder.learned_width))
    shuffled = np.random.default_rng(0).permutation(len(asker.rows))
    whole = errors.skill(asker.answers([], shuffled))

    def loss(columns: list[int]) -> float:
        return round(whole - errors.skill(asker.answers(columns, shuffled)), 5)

    losses = {source: loss(columns) for source, columns in named.items()}
    ranked = sorted(losses, key=lambda source: -losses[source])
    assert trial.spec.context
    curved = [source for source in ranked if source not in trial.spec.context.codes][:_CURVES]
    context, predictors = trial.store.array(CONTEXT).read(asker.samples), encoder.context.predictors
    return {
        "groups": {name: loss(columns) for name, columns in scales.items()},
        "predictors": {predictors[source].name: losses[source] for source in ranked},
        "responses": {predictors[s].name: _response(asker, named[s], context[:, s]) for s in curved},
    }


def _response(asker: _Asker, columns: list[int], values: np.ndarray) -> Response:
    """The mean estimate when every sample is given one value of a predictor."""
    order = np.argsort(values)[: max(1, np.isfinite(values).sum())]
    donors, some = order[(_STEPS * len(order)).astype(int)], at_most(len(values), _MOST_AVERAGED)
    answers = asker.answers(columns, np.tile(donors, len(some)), some.repeat(len(donors)))
    means = answers.reshape(len(some), len(donors), -1).mean(axis=0, dtype=float)
    return {"at": np.nan_to_num(values[donors]).tolist(), "estimates": means.round(5).tolist()}
