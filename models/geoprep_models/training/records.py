"""What a finished run keeps: its facts, models, split, scores and report."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch

import geoprep
from geoprep.reports.page import write_report
from geoprep.results.run import RUN_FORMAT
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.json_files import write_json
from geoprep.runtime.paths import is_url
from geoprep.splits.saved import Split
from geoprep.store.reader import Store
from geoprep.store.schema import TEST
from geoprep_models.api.evaluate import evaluate
from geoprep_models.evaluation.classification import projection_2d
from geoprep_models.evaluation.segmentation import examples
from geoprep_models.networks.models import Classifier, Model, ModelSpec
from geoprep_models.objectives.base import Context, objective_class, settings_of
from geoprep_models.recipes.schema import Recipe
from geoprep_models.runs import SAW_EVERYTHING, SAW_TRAINING, samples_digest
from geoprep_models.tensorfiles import prefixed, save_tensors


def run_facts(fits: list[Context], spec: ModelSpec, split: Split, out: Path, init: PathLike | None) -> dict[str, Any]:
    store, recipe = fits[-1].store, fits[-1].recipe
    unsupervised = objective_class(recipe).sees_everything()
    names = store.header.classes.names
    met = [
        c.pixel_counts(c.labelled()) if spec.segments else np.bincount(c.labels + 1, minlength=len(names) + 1)[1:]
        for c in fits
    ]
    return {
        "format": RUN_FORMAT,
        "recipe": _spelled_out(recipe),
        **spec.model_dump(mode="json"),
        "crs": store.header.crs,
        "cell_size": store.header.cell_size,
        "store": _store_facts(store, out),
        "other_stores": [_store_facts(other, out) for other in fits[-1].others],
        "target": fits[-1].target and _store_facts(fits[-1].target, out),
        "split": asdict(split.settings),
        "saw": SAW_EVERYTHING if unsupervised else SAW_TRAINING,
        "labels": int((fits[-1].labels >= 0).sum()),
        "taught": [name for name, counts in zip(names, np.transpose(met), strict=True) if counts.all()],
        "init": None if init is None else display_name(init),
        "seed": fits[-1].seed,
        "versions": {package.__name__: str(package.__version__) for package in (geoprep, torch, lightning, np)},
    }


def _store_facts(store: Store, out: Path) -> dict[str, Any]:
    return {
        "path": display_name(store if is_url(store) else store.path.resolve()),
        "relative_path": "" if is_url(store) or is_url(out) else _relative(store.path, out),
        "fingerprint": store.header.fingerprint,
        "samples_digest": samples_digest(store),
        "sources": store.header.sources,
        "samples": len(store),
        "synthetic": store.header.synthetic,
    }


def _spelled_out(recipe: Recipe) -> dict[str, Any]:
    return recipe.model_dump() | {"objective": {"name": recipe.objective.name, **settings_of(recipe).model_dump()}}


def _relative(path: Path, start: Path) -> str:
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:  # on another Windows drive
        return str(path.resolve())


def save_models(draft: Path, variants: dict[str, list[Model]], fits: list[Context], clusters: np.ndarray) -> None:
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
    arrays |= {"clusters": clusters, "final": fits[-1].labels >= 0} | {
        axis: store[axis] for axis in "xy" if axis in store
    }
    save_tensors(draft / "split.safetensors", {name: torch.from_numpy(values) for name, values in arrays.items()})


def evaluate_and_report(draft: Path, model: Model, context: Context) -> None:
    """The pictures come from the first fold's model."""
    store = context.store
    scored = evaluate(draft, store) if model.classes else {"notes": ["The store has no labels, so nothing was scored."]}
    write_json(draft / "metrics.json", scored)
    if isinstance(model, Classifier):
        write_json(draft / "embedding.json", projection_2d(model, store))
    else:
        np.savez_compressed(
            draft / "examples.npz", allow_pickle=False, **examples(model, store, np.flatnonzero(context.roles == TEST))
        )
    write_report(draft / "report.html", [draft])
