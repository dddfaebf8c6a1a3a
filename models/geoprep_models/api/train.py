"""`geoprep train`: from a recipe and a store to an evaluated run with its report."""

import contextlib
import math
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from geoprep.results.run import write_history
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, require_range
from geoprep.runtime.json_files import read_json, write_json
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import Output, kind_of, staged
from geoprep.splits.saved import Split
from geoprep.splits.splitting import ensure_split
from geoprep.store.reader import Store
from geoprep.store.schema import TEST
from geoprep_models.devices import choose_device
from geoprep_models.inference.features import usable_samples
from geoprep_models.networks.dinov2 import dinov2_config, is_dinov2
from geoprep_models.networks.inputs import ArraySpec, arrays_of
from geoprep_models.networks.models import ModelSpec
from geoprep_models.objectives.base import Context, objective_class, settings_of
from geoprep_models.recipes.catalogue import load_recipe
from geoprep_models.recipes.schema import Recipe
from geoprep_models.runs import SAW_EVERYTHING, Run
from geoprep_models.training.distributed import from_first, joined
from geoprep_models.training.folds import CHECKPOINTS, Fitter, contexts
from geoprep_models.training.records import evaluate_and_report, run_facts, save_models

_TRAINING_SHARE = 0.8  # of --minutes; the rest is for the probe, the controls and the report
_ENOUGH_PHOTOS = 1000  # for a photo encoder to learn from nothing


def train(
    recipe: PathLike,
    store: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    target: PathLike | None = None,
    set: Mapping[str, Any] | Sequence[str] | None = None,
    init: PathLike | None = None,
    minutes: float | None = None,
    resume: bool = False,
    seed: int = 0,
    overwrite: bool = False,
) -> Run:
    """Train a recipe on a store, evaluate it and write its report.

    Args:
        recipe: A name from the zoo, or a YAML file.
        store: One store; or, for camera segmentation, several. The first sets the classes and is the one scored.
        target: Unlabelled images to adapt to. Its labels and its test images are never read.
        set: Changes to the recipe, as {"network.width": 32} or ["network.width=32"].
        init: A run whose weights to start from.
        minutes: Compress the schedule, if need be, to finish in about this time.
        resume: Go on from the last checkpoint of a stopped run, or train a finished one for longer.
    """
    started = time.monotonic()
    chosen, (opened, *others) = load_recipe(recipe, set), map(Store, as_list(store))
    if chosen.with_photos and "has_photo" in opened and opened["has_photo"].sum() >= _ENOUGH_PHOTOS:
        chosen = load_recipe(recipe, set, with_photos=True)
    _check_recipe(chosen, others, target)
    require_range("--minutes", minutes or 1, 1e-3, 1e6)
    require_range("--seed", seed, 0, 2**32 - 1)
    deadline = started + 60 * _TRAINING_SHARE * minutes if minutes else math.inf
    with joined(choose_device(chosen.device)) as rank, torch.random.fork_rng([]), contextlib.ExitStack() as held:
        # Of several processes, the first alone prepares, saves and evaluates.
        draft = None
        if rank == 0:
            try:
                inputs = [*as_list(store), target, recipe, init]
                draft = held.enter_context(
                    staged(Output(out, overwrite or resume, inputs), "run", resume_file=CHECKPOINTS)
                )
                _prepare_checkpoints(draft, as_path(out), resume, overwrite)
                ensure_split(opened, seed)
            except GeoprepError as error:
                raise from_first(error) from None
        draft, split = from_first(draft), Split.read(opened)
        fits = contexts(opened, chosen, split, seed, others, None if target is None else Store(target))
        start = None if init is None else Run(init)
        spec = _model_spec(fits, start)
        facts = run_facts(fits, spec, split, as_path(out), init)
        if rank == 0:
            _check_same_job(draft, facts, split)
        fitter = Fitter(spec, draft, split.clusters(opened), deadline, _initial_weights(start, fits))
        variants = fitter.fit_all(fits)
        if rank == 0:
            save_models(draft, variants, fits, fitter.clusters)
            write_history(draft, fitter.history)
            facts |= {
                "trained_controls": [name for name in variants if name != "model"],
                "steps": fitter.history[-1]["step"] if fitter.history else 0,
                "seconds": round(time.monotonic() - started, 1),
                "device": variants["model"][-1].device.type,
            }
            write_json(draft / "run.json", facts)
            evaluate_and_report(draft, variants["model"][0], fits[0])
        held.close()
        from_first()
    return Run(out)


def _check_recipe(recipe: Recipe, others: list[Store], target: PathLike | None) -> None:
    settings_of(recipe)
    kind = objective_class(recipe)
    if recipe.network.head == "ensemble" and kind.trains_head:
        raise GeoprepError(f"{recipe.name} trains its own head, so network.head must be linear.")
    if others and not kind.takes_several_stores:
        raise GeoprepError(
            f"{recipe.name} takes one store. Put all surveys into one, with several --points or --append."
        )
    if target is not None and not kind.takes_target:
        raise GeoprepError(f"{recipe.name} makes no use of --target. Use segformer-uda.")


def _prepare_checkpoints(draft: Path, out: Path, resume: bool, overwrite: bool) -> None:
    stopped = (draft / CHECKPOINTS).exists()
    if stopped and not resume and not overwrite:
        raise GeoprepError(
            f"Training into {out} was stopped part way. Pass --resume to go on, or --overwrite to restart."
        )
    if stopped and not resume:
        shutil.rmtree(draft)
        draft.mkdir()
    elif resume and not stopped and kind_of(out) == "run":
        finished = Run(out)
        shutil.copytree(finished.path, draft, dirs_exist_ok=True)


def _check_same_job(draft: Path, facts: dict[str, Any], split: Split) -> None:
    """A checkpoint continues only the job that wrote it, though that may be made longer."""
    recipe = {key: value for key, value in facts["recipe"].items() if key not in ("epochs", "steps", "device")}
    stores = [store["fingerprint"] for store in (facts["store"], *facts["other_stores"], facts["target"]) if store]
    job = {"store": stores, "split": split.digest(), "seed": facts["seed"], **recipe}
    path = draft / "job.json"
    changed = [key for key, value in read_json(path).items() if job.get(key) != value] if path.exists() else []
    if changed:
        raise GeoprepError(
            f"--resume needs the same job, but its {', '.join(changed)} changed. Use --overwrite instead."
        )
    write_json(path, job)


def _model_spec(fits: list[Context], start: Run | None) -> ModelSpec:
    """Scaling is measured on samples that the final fit may see, or kept from the run that it starts from."""
    store, recipe = fits[-1].store, fits[-1].recipe
    inherited = {name: a for arrays in start.spec.normalisation.values() for name, a in arrays.items()} if start else {}
    normalisation = {
        modality: {
            name: inherited[name]
            if name in inherited and inherited[name].shape == store.array(name).shape[1:]
            else ArraySpec.measured(
                store, name, np.flatnonzero((fits[-1].roles != TEST) & usable_samples(store, modality))
            )
            for name in arrays_of(store, modality, recipe.data)
        }
        for modality in objective_class(recipe).modalities(store, recipe)
    }
    if recipe.network.head == "ensemble" and next(iter(normalisation)) != "patch":
        raise GeoprepError(f"{recipe.name} is for patches, and {store.path} has none. Use simclr, unet or segformer.")
    cameras = any(array.camera for arrays in normalisation.values() for array in arrays.values())
    return ModelSpec(
        dinov2=dinov2_config(recipe.network.photo_encoder)
        if cameras and is_dinov2(recipe.network.photo_encoder)
        else None,
        segments=objective_class(recipe).segments,
        network=recipe.network,
        normalisation=normalisation,
        classes=store.header.classes.to_json() if (fits[-1].labels >= 0).any() else [],
        tags=tagged.header.tags if (tagged := objective_class(recipe).tag_store(fits[-1])) else [],
        bands=store.header.bands,
        cell_metres=store.header.cell_metres,
        height_unit=store.header.height_unit,
    )


def _initial_weights(start: Run | None, fits: list[Context]) -> dict[str, torch.Tensor]:
    """Everything but the head. A run that learnt from this store's test labels is refused."""
    if start is None:
        return {}
    tested = np.any([(context.roles == TEST) for context in fits], axis=0) & (fits[0].store["label"] >= 0)
    random_split = start.facts["split"]["by"] == "random"
    if start.facts["saw"] != SAW_EVERYTHING and not random_split and (start.has_seen(fits[0].store) & tested).any():
        raise GeoprepError(
            f"{start.path} was trained on samples that {fits[0].store.path} tests on, so --init would leak. "
            "Use the split that it was trained with, without folds, or start from a simclr run."
        )
    return {
        name: value
        for name, value in start.model().state_dict().items()
        if not name.startswith(("head.", "cell_head.", "tag_head.", "trust."))
    }
