"""`geoprep train`: from a recipe and a store to an evaluated run with its report."""

import contextlib
import math
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from geoprep.results.run import RunFacts, tensor_checksums, write_history
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, require_range
from geoprep.runtime.json_files import read_json, write_json
from geoprep.runtime.options import Input, Seeded, Writes, command
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import kind_of, staged
from geoprep.splits.saved import Split
from geoprep.splits.splitting import ensure_split, split_for_training
from geoprep.store.reader import Store
from geoprep_models.data.devices import choose_device
from geoprep_models.objectives.base import objective_class, spelled_out
from geoprep_models.recipes.catalogue import changes_training, load_recipe, without_encoder
from geoprep_models.recipes.schema import Recipe
from geoprep_models.runs.run import Run
from geoprep_models.tasks.catalogue import task_of
from geoprep_models.training.distributed import from_first, joined
from geoprep_models.training.folds import CHECKPOINTS, Fitter, contexts
from geoprep_models.training.records import evaluate_and_report, run_facts, save_models
from geoprep_models.training.specs import initial_weights, model_spec
from geoprep_models.training.unused_settings import refuse_unused_settings

_TRAINING_SHARE = 0.8  # of --minutes; the rest is for the probe, the controls and the report
_ENOUGH_LABELS, _FINE_CELL = 200, 5  # metres
_ENOUGH_PHOTOS = 1000  # for a photo encoder to learn from nothing


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Writes, Seeded):
    recipe: Input[PathLike] = field(kw_only=False, doc="A name from the zoo, or a YAML file.")
    store: Input[PathLike | Sequence[PathLike]] = field(
        kw_only=False,
        doc="One store; or, for camera segmentation, several. The first sets the classes and is the one scored.",
    )
    target: Input[PathLike | None] = field(
        default=None, doc="Unlabelled images to adapt to. Its labels and its test images are never read."
    )
    set: Mapping[str, Any] | Sequence[str] | None = field(
        default=None, doc='Changes to the recipe, as {"network.width": 32} or ["network.width=32"].'
    )
    init: Input[PathLike | None] = field(default=None, doc="A run whose weights to start from.")
    minutes: float | None = field(default=None, doc="Compress the schedule, if need be, to finish in about this time.")
    resume: bool = field(
        default=False, doc="Go on from the last checkpoint of a stopped run, or train a finished one for longer."
    )

    def __post_init__(self) -> None:
        require_range("--minutes", 1 if self.minutes is None else self.minutes, 1e-3, 1e6)
        require_range("--seed", self.seed, 0, 2**32 - 1)


@command(TrainOptions)
def train(options: TrainOptions) -> Run:
    """Train a recipe on a store, evaluate it and write its report.

    Returns:
        The finished run.

    Examples:
        >>> run = geoprep_models.train("simclr", "reef.zarr", set={"steps": 10}, out="runs/first")
        >>> run.scores().columns.tolist()
        ['Accuracy', 'Macro-F1', 'Skill']
    """
    started, out = time.monotonic(), as_path(options.out)
    deadline = started + 60 * _TRAINING_SHARE * options.minutes if options.minutes else math.inf
    load_recipe(options.recipe, options.set)  # a mistake in it is told before any store is opened
    store, *others = map(Store, as_list(options.store))
    recipe = _recipe_for(store, options)
    device = choose_device(recipe.device)
    with joined(device) as rank, torch.random.fork_rng([]), contextlib.ExitStack() as held:
        # Of several processes, the first alone prepares, saves and evaluates.
        draft = None
        if rank == 0:
            try:
                output = replace(options.output, overwrite=options.overwrite or options.resume)
                draft = held.enter_context(staged(output, "run", resume_file=CHECKPOINTS))
                _prepare_checkpoints(draft, out, options.resume, options.overwrite)
                ensure_split(store, options.seed, _default_folds(store, recipe))
            except GeoprepError as error:
                raise from_first(error) from None
        draft, store = from_first(draft), store if rank == 0 else Store(store)  # it may have been split meanwhile
        split, target = split_for_training(store), None if options.target is None else Store(options.target)
        fits = contexts(store, recipe, split, options.seed, others, target)
        start = None if options.init is None else Run(options.init)
        task = task_of(model_spec(fits[-1], start))
        refuse_unused_settings(recipe, task.spec)
        facts = run_facts(fits, task, split, out, options.init)
        if rank == 0:
            _check_same_job(draft, facts, split)
        fitter = Fitter(task, device, draft, deadline, initial_weights(start, fits))
        variants = fitter.fit_all(fits)
        if rank == 0:
            save_models(draft, variants, fits)
            write_history(draft, fitter.history)
            facts = replace(
                facts,
                options=options.provenance,
                trained_controls=[name for name in variants if name != "model"],
                steps=int(fitter.history[-1]["step"]) if fitter.history else 0,
                seconds=round(time.monotonic() - started, 1),
                device=device.type,
                checksums=tensor_checksums(draft),
            )
            write_json(draft / "run.json", facts.to_json())
            evaluate_and_report(draft, variants["model"][0], fits[0])
        held.close()
        from_first()
    return Run(options.out)


def _recipe_for(store: Store, options: TrainOptions) -> Recipe:
    with_photos = "has_photo" in store and store["has_photo"].sum() >= _ENOUGH_PHOTOS
    recipe = spelled_out(load_recipe(options.recipe, options.set, with_photos))
    kind = objective_class(recipe)
    if recipe.network.head != "linear":
        if kind.trains_head:
            raise GeoprepError(f"{recipe.name} trains its own head, so network.head must be linear.")
        recipe = recipe.model_copy(update={"network": recipe.network.model_copy(update={"head": "process"})})
    elif recipe.network.encoder == "none":
        raise GeoprepError("network.encoder=none is for network.head=process.")
    unpaid = recipe.train_only_if_it_pays and not with_photos and not _training_pays(store, recipe, options)
    if unpaid or recipe.network.encoder == "none":
        recipe = without_encoder(recipe)
    if len(as_list(options.store)) > 1 and not kind.takes_several_stores:
        raise GeoprepError(
            f"{recipe.name} takes one store. Put all surveys into one, with several --points or --append."
        )
    if options.target is not None and not kind.takes_target:
        raise GeoprepError(f"{recipe.name} makes no use of --target. Use segformer-uda.")
    return recipe


def _default_folds(store: Store, recipe: Recipe) -> int | None:
    """Where folds cost little, every label is both tested and learnt from."""
    cheap = recipe.network.head == "process" and objective_class(recipe).sees_everything
    return 5 if cheap and store.labelled().any() else None


def _training_pays(store: Store, recipe: Recipe, options: TrainOptions) -> bool:
    """Learned features have helped only with many labels on fine cells. Without labels they are all there is."""
    labels, cell = int(store.labelled().sum()), max(store.header.cell_metres or (0,))
    asked = options.init is not None or changes_training(recipe)
    return asked or not labels or (labels >= _ENOUGH_LABELS and cell <= _FINE_CELL)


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
        Run(out).copy_to(draft)


def _check_same_job(draft: Path, facts: RunFacts, split: Split) -> None:
    """A checkpoint continues only the job that wrote it, though that may be made longer."""
    recipe = {key: value for key, value in facts.recipe.items() if key not in ("epochs", "steps", "device")}
    stores = [store.fingerprint for store in (facts.store, *facts.other_stores, facts.target) if store]
    job = {"store": stores, "split": split.digest(), "seed": facts.seed, "init": facts.init, **recipe}
    path = draft / "job.json"
    changed = [key for key, value in read_json(path).items() if job.get(key) != value] if path.exists() else []
    if changed:
        raise GeoprepError(
            f"--resume needs the same job, but its {', '.join(changed)} changed. Use --overwrite instead."
        )
    write_json(path, job)
