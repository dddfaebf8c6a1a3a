"""What the tasks with one answer for each sample share: fitting heads on features, and scoring their estimates."""

import copy
from abc import abstractmethod
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from torch import Tensor

from geoprep.results.metrics import Metrics
from geoprep.runtime.json_files import write_json
from geoprep.splits.distances import distance_profile
from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep.store.schema import TEST, TRAIN, VALIDATION
from geoprep_models.data.context import Context
from geoprep_models.data.subsets import at_most
from geoprep_models.evaluation.drivers import drivers
from geoprep_models.evaluation.errors import Errors
from geoprep_models.evaluation.readings import projection_2d
from geoprep_models.evaluation.trial import Trial
from geoprep_models.heads.applicability import Space, fit_applicability
from geoprep_models.heads.base import Examples, Head
from geoprep_models.heads.folds import buffered_folds, held_out
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.models import SampleModel
from geoprep_models.networks.running import features, positions
from geoprep_models.tasks.base import Learnt, Task

_MOST_UNLABELLED, _MOST_FITTED = 1500, 30_000
_SPOT = 6  # cells


class Sampled(Task[SampleModel]):
    @abstractmethod
    def head(self, encoder: Encoder) -> Head:
        """Still to be fitted."""

    @abstractmethod
    def targets(self, store: Store, samples: np.ndarray) -> np.ndarray:
        """As (sample, output), matched by name; NaN where unknown."""

    def calibrate_head(self, model: SampleModel, outputs: np.ndarray, held: Examples) -> None:
        """From the fitted head's outputs for samples that it had not seen."""

    def build(self, download: bool = False) -> SampleModel:
        return SampleModel(self.spec, lambda encoder: self.head(encoder) if self.outputs else None, download)

    def embedder(self, model: SampleModel) -> SampleModel:
        return model

    def finished(self, model: SampleModel, fits: list[Context], learnt: Learnt) -> list[SampleModel]:
        store = fits[0].store
        labelled = np.flatnonzero(np.any([context.labels >= 0 for context in fits], axis=0))
        others = np.flatnonzero(~store.labelled() & (fits[-1].roles != TEST) & self.spec.reads_terrain)
        samples = np.union1d(labelled, others[at_most(len(others), _MOST_UNLABELLED)])
        values = features(model.encoder(), store, samples)
        with threadpool_limits(1):  # the matrices are small enough that threads only get in each other's way
            return [self._fitted(copy.deepcopy(model), context, samples, values, learnt) for context in fits]

    def _fitted(
        self, model: SampleModel, context: Context, samples: np.ndarray, values: np.ndarray, learnt: Learnt
    ) -> SampleModel:
        """`values` are the features of `samples`, some of which have no label."""
        store, labels, encoder = context.store, context.labels[samples], model.encoder()
        rows = np.flatnonzero(labels >= 0)
        if self.spec.reads_terrain:
            space = Space.of(values, encoder.learned_width, encoder.level, labels)
            fit_applicability(model.trust, space, values[rows])
        if learnt.head or model.head is None:
            return model
        rows = rows[at_most(len(rows), _MOST_FITTED)]
        known = samples[rows]
        examples = Examples(
            values[rows],
            labels[rows],
            context.clusters[known],
            context.recipe.balance,
            self.targets(store, known),
            positions(model, store, known),
            _crowding(store, known),
        )
        choosing = calibrating = buffered_folds(store, known, examples.clusters, model.head.folds)
        if learnt.from_labels:  # then only the validation samples are new to the encoder
            training, validation = (np.flatnonzero(context.roles[known] == role) for role in (TRAIN, VALIDATION))
            calibrating = [(training, validation)] if len(training) and len(validation) else []
        self.calibrate_head(model, model.head.fit(examples, choosing, calibrating), examples[held_out(calibrating)])
        return model

    def errors(self, trial: Trial, outputs: int) -> Errors:
        """A run that is tested away from a store that has gone is compared with the mean of the test."""
        truth, means = self.padded(self.targets(trial.store, trial.tested), outputs), []
        for fold in trial.folds:
            known = truth if trial.home is None else self.padded(self.targets(trial.home, fold.known), outputs)
            mean = np.nansum(known, axis=0) / np.maximum(np.isfinite(known).sum(axis=0), 1)
            means.append(np.tile(mean, (len(fold.tested), 1)))
        own_units = bool(self.spec.values) and not self.spec.shares
        return Errors(truth, np.vstack(means), trial.blocks(trial.tested)[0], own_units)

    def padded(self, shares: np.ndarray, outputs: int) -> np.ndarray:
        """With a last column for all that the model has no output for, if there is to be one."""
        return shares if shares.shape[1] >= outputs else np.column_stack([shares, 1 - shares.sum(axis=1)])

    def explain(self, metrics: Metrics, trial: Trial, errors: Errors, estimates: np.ndarray) -> None:
        """Add what a report needs beyond the scores."""
        metrics["mean_errors"] = dict(zip(self.outputs, errors.mean_errors(estimates), strict=False))
        if self.spec.context:
            metrics["drivers"] = drivers(trial, errors, self.estimates)
        if trial.home is trial.store and "x" in trial.store:
            metrics["distances"] = distance_profile(trial.store, [(fold.known, fold.tested) for fold in trial.folds])

    def illustrate(self, model: SampleModel, context: Context, run: Path) -> None:
        if model.encoder().learned_width:
            write_json(run / "embedding.json", projection_2d(model, context.store))

    def read_picture(self, model: SampleModel, picture: Tensor, size: tuple[int, int]) -> tuple[np.ndarray, None]:
        return self.estimates(model(picture))[0].cpu().numpy(), None


def _crowding(store: Store, samples: np.ndarray) -> np.ndarray | None:
    if not store.header.cell_metres:
        return None
    spots = Layout.of(store).subset(samples).blocks(_SPOT * max(store.header.cell_metres))
    return np.bincount(spots)[spots]
