"""`geoprep evaluate`: a run's scores beside its controls."""

from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.results.run import read_metrics, read_run
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.errors import listing
from geoprep.runtime.paths import as_path
from geoprep_models.evaluation.scores import lead, scores

if TYPE_CHECKING:
    from geoprep_models.evaluation.trial import Trial

_FEW_BLOCKS = 8


def evaluate(run: PathLike, store: PathLike | None = None, *, fine_tune: bool = False) -> dict[str, Any]:
    """Scores on held-out samples, with controls and 95% intervals from resampling spatial blocks.

    Without `store`, these are the scores computed when training ended. The run's own store is scored with the split
    that the run kept. Any other store is scored on its test samples, with classes matched by name.
    `fine_tune` also trains each encoder further on the training labels, and scores that.
    """
    read_run(run)
    saved = read_metrics(run) if store is None and not fine_tune and (as_path(run) / "metrics.json").exists() else None
    if saved:
        return saved
    # Only now, since torch takes seconds to load.
    from geoprep.store.reader import Store
    from geoprep_models.evaluation import segmentation
    from geoprep_models.evaluation.trial import Trial
    from geoprep_models.runs import Run

    opened = Run(run)
    trial = Trial.of(opened, opened.store() if store is None else Store(store))
    if opened.spec.segments:
        by_method, thresholded = segmentation.confusions_by_method(trial)
        summary = _summary(trial, by_method, ("accuracy", "macro_f1", "miou"))
        summary["test"]["thresholded_miou"] = thresholded
        return summary | (segmentation.tag_scores(trial) if opened.spec.tags else {})
    return _classification(trial, fine_tune)


def _classification(trial: Trial, fine_tune: bool) -> dict[str, Any]:
    from geoprep_models.evaluation.classification import Controls, model_logits, trust_scores
    from geoprep_models.evaluation.readings import guesses_by_reading

    figures, tested = ("accuracy", "macro_f1"), trial.tested
    logits = model_logits(trial)
    controls = None if trial.home is None else Controls(trial, trial.home)
    guesses = {
        "model": np.concatenate([part.argmax(dim=1) for part in logits]),
        **(controls.guesses() if controls else {}),
    }
    summary = _summary(trial, {name: trial.confusions(guess, tested) for name, guess in guesses.items()}, figures)
    truth = trial.classes(trial.store, trial.store["label"][tested])
    summary |= trust_scores(trial, logits, truth)
    if controls is None or trial.home is not trial.store:
        return summary
    readings, samples, retrieval = guesses_by_reading(trial, fine_tune)
    for (kind, way), guess in readings.items():
        summary.setdefault("probes", {}).setdefault(kind, {})[way] = scores(
            trial.confusions(guess, samples), trial.legend.names, figures
        )
    return (
        summary
        | {"label_curve": controls.label_curve(truth, guesses)}
        | ({"retrieval": retrieval} if retrieval else {})
    )


def _summary(trial: Trial, by_method: dict[str, np.ndarray], figures: tuple[str, ...]) -> dict[str, Any]:
    model, names = by_method.pop("model"), trial.legend.names
    blocks = int(model.any(axis=(1, 2)).sum())
    return {
        "recipe": trial.run.recipe.name,
        "store": display_name(trial.store),
        "synthetic": trial.store.header.synthetic,
        "split": trial.run.facts["split"] if trial.home is trial.store else {"by": "another store"},
        "classes": list(names),
        "test": {**scores(model, names, figures), "samples": len(trial.tested), "blocks": blocks},
        "controls": {name: scores(control, names, figures) for name, control in by_method.items()},
        "lead": {name: lead(model, control, figures) for name, control in by_method.items()},
        "notes": trial.notes + _cautions(trial, model.sum(axis=(0, 2)), blocks),
    }


def _cautions(trial: Trial, support: np.ndarray, blocks: int) -> list[str]:
    names, notes = np.array(trial.legend.names), []
    untaught = [
        name for name, count in zip(names, support, strict=True) if count and name not in trial.run.facts["taught"]
    ]
    if untaught:
        notes.append(f"Tested, but missing from the training labels (in one fold at least): {listing(untaught)}.")
    if not support.all():
        notes.append(f"Not in the test set, so left out of the means: {listing(names[support == 0])}.")
    if trial.home is trial.store and trial.run.facts["split"]["by"] == "random" and "x" in trial.store:
        notes.append("The split is random: test patches overlap training patches, so these scores flatter the model.")
    if blocks < _FEW_BLOCKS:
        notes.append(f"The test set has only {blocks} block(s), so the intervals are unreliable. Folds would test all.")
    return notes
