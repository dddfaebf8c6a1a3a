"""What a finished run keeps: its facts, models, split, scores and report."""

import itertools
import os
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoprep.reports.page import write_report
from geoprep.results.run import SAW_EVERYTHING, SAW_TRAINING, RunFacts, StoreRecord
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.json_files import write_json
from geoprep.runtime.paths import is_url
from geoprep.splits.saved import Split
from geoprep.store.reader import Store
from geoprep_models.data.context import Context
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import objective_class
from geoprep_models.runs.run import Run, samples_digest
from geoprep_models.runs.tensor_files import prefixed, save_tensors
from geoprep_models.runs.trials import trial_of
from geoprep_models.tasks.base import Task


def run_facts(fits: list[Context], task: Task[Any], split: Split, out: Path, init: PathLike | None) -> RunFacts:
    """As far as they are known before training."""
    final, header = fits[-1], fits[-1].store.header
    taught = np.all([task.taught(context) for context in fits], axis=0)
    return RunFacts(
        recipe=final.recipe.model_dump(),
        model=task.spec.model_dump(mode="json"),
        crs=header.crs,
        cell_size=header.cell_size,
        store=_record(final.store, out),
        other_stores=[_record(other, out) for other in final.others],
        target=None if final.target is None else _record(final.target, out),
        split=asdict(split.settings),
        saw=SAW_EVERYTHING if objective_class(final.recipe).sees_everything else SAW_TRAINING,
        labels=int((final.labels >= 0).sum()),
        taught=list(itertools.compress(task.outputs, taught)),
        init=None if init is None else display_name(init),
        seed=final.seed,
        versions={name: version(name) for name in ("geoprep", "torch", "lightning", "numpy")},
    )


def _record(store: Store, out: Path) -> StoreRecord:
    return StoreRecord(
        path=display_name(store if is_url(store) else store.path.resolve()),
        relative_path="" if is_url(store) or is_url(out) else _relative(store.path, out),
        fingerprint=store.fingerprint,
        samples_digest=samples_digest(store),
        sources=store.header.sources,
        samples=len(store),
        synthetic=store.header.synthetic,
    )


def _relative(path: Path, start: Path) -> str:
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:  # on another Windows drive
        return str(path.resolve())


def save_models(draft: Path, variants: dict[str, list[Model]], fits: list[Context]) -> None:
    """Folds and controls keep only what differs from the final model."""
    final = variants["model"][-1].state_dict()
    save_tensors(draft / "model.safetensors", final)
    differences: dict[str, torch.Tensor] = {}
    for variant, models in variants.items():
        for name, model in zip([*range(len(fits) - 1), "final"], models, strict=True):
            own = model.state_dict().items()
            differences |= prefixed(
                f"{variant}/{name}", {key: value for key, value in own if not torch.equal(value, final[key])}
            )
    if differences:
        save_tensors(draft / "variants.safetensors", differences)
    folds, store = fits[:-1] or fits, fits[0].store
    arrays = {"roles": np.stack([c.roles for c in folds]), "labelled": np.stack([c.labels >= 0 for c in folds])}
    arrays |= {"clusters": fits[0].clusters, "final": fits[-1].labels >= 0} | {
        axis: store[axis] for axis in "xy" if axis in store
    }
    save_tensors(draft / "split.safetensors", {name: torch.from_numpy(values) for name, values in arrays.items()})


def evaluate_and_report(draft: Path, model: Model, context: Context) -> None:
    """The pictures come from the first fold's model."""
    run, unscored = Run(draft), {"notes": ["The store has no labels, so nothing was scored."]}
    scores = run.task.score(trial_of(run, context.store, model.device)) if run.task.outputs else unscored
    write_json(draft / "metrics.json", scores)
    run.task.illustrate(model, context, draft)
    write_report(draft / "report.html", [draft])
