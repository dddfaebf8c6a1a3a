"""After the steps: fit the head, if the objective did not train it, and then the model's trust in itself."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep.store.schema import TEST, TRAIN, VALIDATION
from geoprep_models.evaluation.probes import Folds, at_most, fit_probe, held_out, inner_folds
from geoprep_models.evaluation.segmentation import tiles_with_truth
from geoprep_models.inference.features import features, outputs
from geoprep_models.inference.spaces import Space
from geoprep_models.networks.heads import Ensemble
from geoprep_models.networks.models import Classifier, Model
from geoprep_models.objectives.base import Context, objective_class
from geoprep_models.training.ensembles import fit_ensemble
from geoprep_models.training.trusting import calibrate, fit_applicability

_INNER_FOLDS, _MOST_HELD_OUT, _MOST_UNLABELLED = 4, 4000, 1500
_CALIBRATED_TILES, _PIXELS_A_TILE = 200, 250


def with_heads(model: Model, fits: list[Context], clusters: np.ndarray) -> list[Model]:
    """A finished copy of the model for each fit that shares its encoder."""
    kind, store = objective_class(fits[0].recipe), fits[0].store
    if not model.classes:
        return [model] * len(fits)
    if kind.trains_head:
        calibrate(model.trust, *held_out_logits(model, fits[0], fits[0].labelled(VALIDATION)))
    if not isinstance(model, Classifier):
        return [model]
    labelled = np.any([context.labels >= 0 for context in fits], axis=0)
    others = np.flatnonzero((store["label"] < 0) & (fits[-1].roles != TEST) & model.spec.reads_terrain)
    samples = np.union1d(np.flatnonzero(labelled), others[at_most(len(others), _MOST_UNLABELLED)])
    values = features(model.encoder(), store, samples)
    with threadpool_limits(1):  # the matrices are small enough that threads only get in each other's way
        return [_finished(copy.deepcopy(model), context, samples, values, clusters) for context in fits]


def _finished(
    model: Classifier, context: Context, samples: np.ndarray, values: np.ndarray, clusters: np.ndarray
) -> Model:
    kind = objective_class(context.recipe)
    learned = model.encoder().learned_width
    labels = context.labels[samples]
    known, given, classes = samples[labels >= 0], values[labels >= 0], labels[labels >= 0]
    inner = folds = _buffered_folds(context.store, known, clusters[known])
    if model.spec.reads_terrain:
        fit_applicability(model.trust, Space.of(values, model.encoder(), labels), given, folds)
    if kind.trains_head:
        return model
    if not kind.sees_everything():  # the encoder has met the training samples, so only validation is held out
        parts = [np.flatnonzero(context.roles[known] == role) for role in (TRAIN, VALIDATION)]
        folds = [(parts[0], parts[1])] if all(map(len, parts)) else []
    if isinstance(model.head, Ensemble):
        logits = fit_ensemble(model.head, given, classes, (len(model.classes), learned), clusters[known], inner, folds)
    else:
        assert model.head is not None
        probe = fit_probe(given, classes, clusters[known], len(model.classes))
        probe.install(model.head)
        logits = probe.refitted_logits(given, classes, folds)
    calibrate(model.trust, logits, classes[held_out(folds)])
    return model


def _buffered_folds(store: Store, known: np.ndarray, clusters: np.ndarray) -> Folds:
    """Places in `known` to fit on and to hold out, kept apart as the test set is."""
    some = at_most(len(known), _MOST_HELD_OUT)
    folds = [(some[a], some[b]) for a, b in inner_folds(clusters[some], _INNER_FOLDS)] if len(some) > 2 else []
    if "x" not in store:
        return folds
    layout = Layout.of(store).subset(known)
    apart = [(fitting[~layout.subset(fitting).touches(layout.places[held])], held) for fitting, held in folds]
    return [
        (fitting, held) for fitting, held in apart if len(fitting) > 2
    ] or folds  # one tight cluster allows no buffer


def held_out_logits(model: Model, context: Context, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logits and true classes of some labelled samples, or of random pixels of them."""
    logits, labels = [np.empty((0, len(model.classes)))], [np.empty(0, int)]
    if not model.spec.segments:
        samples = samples[at_most(len(samples), _MOST_HELD_OUT)]
        return np.vstack([*logits, *outputs(model, context.store, model.arrays, samples)]), context.labels[samples]
    random = np.random.default_rng(0)
    for batch, truth in tiles_with_truth(
        context.store, samples[at_most(len(samples), _CALIBRATED_TILES)], model.spec.legend
    ):
        picked = (truth >= 0) & (random.random(truth.shape) < _PIXELS_A_TILE / truth[0].size)
        with torch.no_grad():
            logits.append(model(batch["image"].to(model.device)).movedim(1, -1).cpu().numpy()[picked])
        labels.append(truth[picked])
    return np.vstack(logits), np.concatenate(labels)


def calibrate_from_folds(models: Sequence[Model], fits: list[Context]) -> None:
    """The final model has learnt from every label, so it takes its calibration from the folds' models."""
    final = fits[-1]
    parts = [
        held_out_logits(model, final, np.flatnonzero((context.roles == TEST) & (final.labels >= 0)))
        for model, context in zip(models[:-1], fits[:-1], strict=True)
    ]
    calibrate(models[-1].trust, *map(np.concatenate, zip(*parts, strict=True)))
