"""Set a run against a store: its own, with the split that it kept, or another."""

import functools
from collections.abc import Callable

import numpy as np
import torch

from geoprep.labels.legend import Legend, name_key
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.splits.layout import Layout
from geoprep.splits.saved import Split
from geoprep.store.reader import Store
from geoprep.store.schema import TEST
from geoprep_models.data.subsets import usable_samples
from geoprep_models.evaluation.trial import Fold, Trial
from geoprep_models.runs.run import Run
from geoprep_models.runs.suiting import require_compatible


def trial_of(run: Run, store: Store, device: torch.device, unlabelled_too: bool = False) -> Trial:
    require_compatible(run, store)
    usable, labelled = usable_samples(store, run.spec.modality), run.task.labels_in(store) >= 0
    if not run.task.outputs or not labelled.any():
        lacking = store.path if run.task.outputs else f"The store behind {run.path}"
        raise GeoprepError(
            f"{lacking} has no labels, so there is nothing to score. Make it with --label, --value or --cover."
        )
    trial = functools.partial(
        Trial,
        run.facts,
        run.recipe,
        run.spec,
        lambda fold, control: run.model(fold, control).to(device),
        device,
        store,
        home_clusters=run.split["clusters"],
        legend=_joined_legend(run, store),
    )
    wanted = usable & (labelled | unlabelled_too)
    if not run.is_home(store):
        return _away(trial, run, store, wanted)
    folds = [
        Fold(number, np.flatnonzero(known & labelled & usable), np.flatnonzero((roles == TEST) & wanted))
        for number, (known, roles) in enumerate(zip(run.split["labelled"], run.split["roles"], strict=True))
    ]
    return trial(
        clusters=run.split["clusters"],
        home=store,
        folds=folds,
        others=lambda: [run.store(other) for other in run.facts.other_stores],
    )


def _joined_legend(run: Run, store: Store) -> Legend:
    mine, theirs = run.spec.legend, store.header.classes
    if bool(run.spec.values) != bool(store.header.values) or run.spec.shares != store.header.shares:
        raise GeoprepError(f"{store.path} has another kind of target than {run.path}: --label, --value or --cover.")
    if run.spec.values and not set(map(name_key, run.spec.values)) & set(map(name_key, store.header.values)):
        raise GeoprepError(f"{store.path} has none of the values of {run.path}: {listing(run.spec.values)}.")
    new = [name for name in theirs.names if name_key(name) not in map(name_key, mine.names)]
    if len(mine) and len(new) == len(theirs):
        raise GeoprepError(
            f"The classes of {store.path} ({listing(theirs.names)}) share no name with those of {run.path} "
            f"({listing(mine.names)}). Rename them with --classes."
        )
    return Legend.of([*mine.names, *new])


def _away(trial: Callable[..., Trial], run: Run, store: Store, tested: np.ndarray) -> Trial:
    """Another store: its test samples (all, if it has folds or no split) that are clear of the run's labels."""
    split, notes = Split.read(store) if "split" in store else None, []
    if split and split.fold is None:
        tested = tested & (split.roles == TEST)
    seen = tested & run.has_seen(store)
    if not (tested & ~seen).any():
        raise GeoprepError(f"Every labelled test sample of {store.path} overlaps what {run.path} learnt from.")
    if seen.any():
        notes.append(f"{seen.sum():,} samples that overlap the run's training samples were left out.")
    try:
        home = run.store()
    except GeoprepError as error:
        home = None
        notes.append(f"{error} The controls need it.")
    if split or "x" not in store:
        clusters = split.clusters(store) if split else np.arange(len(store))
    else:
        clusters = Layout.of(store).blocks(Layout.of(store).block_size())
    fold = Fold(None, np.flatnonzero(run.split["final"]), np.flatnonzero(tested & ~seen))
    return trial(clusters=clusters, home=home, folds=[fold], notes=notes)
