"""Train a run's encoders further under a new linear head, for `evaluate --fine-tune`."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from geoprep.labels.legend import UNLABELLED
from geoprep.store.schema import TRAIN
from geoprep_models.data.context import Context
from geoprep_models.evaluation.trial import Fold, Trial
from geoprep_models.networks.running import outputs
from geoprep_models.objectives.fine_tune import FineTune
from geoprep_models.recipes.catalogue import load_recipe
from geoprep_models.training.loop import fit

_SCHEDULE = {"epochs": 30, "steps": 300, "batch_size": 64, "learning_rate": 0.002}


def fine_tuned_guesses(trial: Trial, fold: Fold, kinds: tuple[str, ...]) -> np.ndarray:
    labels = np.full(len(trial.store), UNLABELLED)
    labels[fold.known] = trial.truth(fold.known)
    recipe = load_recipe("supervised", {"objective": {"name": "fine_tune", "inputs": kinds}, **_SCHEDULE})
    context = Context(trial.store, recipe, np.full(len(labels), TRAIN), labels, trial.clusters, trial.facts.seed)
    with tempfile.TemporaryDirectory() as scratch, torch.random.fork_rng([]):
        torch.manual_seed(context.seed)
        tuned = FineTune(trial.load(fold.number, "model"), context)
        fit(tuned, trial.device, Path(scratch, "checkpoint.safetensors"))
    return np.concatenate(list(outputs(tuned, trial.store, tuned.arrays, fold.tested, tuned.logits))).argmax(axis=1)
