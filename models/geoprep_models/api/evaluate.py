"""`geoprep evaluate`: a run's scores beside its controls."""

from dataclasses import dataclass, field

from geoprep.results.metrics import Metrics
from geoprep.results.run import read_metrics, read_run
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.options import Input, command
from geoprep_models.api.options import RUN_DOC, UsesRun


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(UsesRun):
    run: Input[PathLike] = field(kw_only=False, doc=RUN_DOC)
    store: Input[PathLike | None] = field(
        default=None,
        kw_only=False,
        doc="The run's own store is scored with the split that the run kept. Any other is scored on its test samples, "
        "with classes matched by name. Without a store, the scores are those computed when training ended.",
    )
    fine_tune: bool = field(default=False, doc="Also train each encoder further on the labels, and score that.")


@command(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> Metrics:
    """Score a run on held-out samples, with controls and 95% intervals from resampling spatial blocks.

    Returns:
        The model's scores under `test`, its rivals' under `controls`, and the differences under `lead`.

    Examples:
        >>> metrics = geoprep_models.evaluate("runs/habitat")
        >>> "accuracy" in metrics["test"], "forest" in metrics["controls"]
        (True, True)
    """
    read_run(options.run)
    if options.store is None and not options.fine_tune and (saved := read_metrics(options.run)):
        return saved
    # Only now, since torch takes seconds to load.
    from geoprep.store.reader import Store
    from geoprep_models.runs.run import Run
    from geoprep_models.runs.trials import trial_of
    from geoprep_models.training.fine_tuning import fine_tuned_guesses

    run = Run(options.run)
    trial = trial_of(run, run.store() if options.store is None else Store(options.store), run.device(options.device))
    trial.fine_tuned = fine_tuned_guesses if options.fine_tune else None
    metrics = run.task.score(trial)
    if options.fine_tune and "probes" not in metrics:
        raise GeoprepError("--fine-tune is for a run that gives each sample a class, on the store that it learnt from.")
    return metrics
