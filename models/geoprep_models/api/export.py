"""`geoprep export RUN`: the model as ONNX, or its samples and predictions as GIS layers."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import require_choice
from geoprep.runtime.options import Input, Writes, command
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import staged
from geoprep_models.api.options import RUN_DOC, UsesRun
from geoprep_models.inference.onnx_export import export_onnx
from geoprep_models.runs.run import Run
from geoprep_models.runs.trials import trial_of


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Writes, UsesRun):
    run: Input[PathLike] = field(kw_only=False, doc=RUN_DOC)


@command(ExportOptions)
def export(options: ExportOptions) -> Path:
    """End `out` with .onnx for the model, or with .gpkg or .parquet for the test samples with their predictions.

    The ONNX model takes the store's arrays by name, with NaN for no data, and gives calibrated probabilities or
    values (or features, if it had no labels). It is checked against torch with onnxruntime before it is kept.

    Returns:
        The file's path.

    Examples:
        >>> geoprep_models.export("runs/habitat", out="tested.gpkg").name
        'tested.gpkg'
    """
    run, suffix = Run(options.run), Path(options.out).suffix.lower()
    require_choice("The ending of -o", suffix, (".onnx", ".gpkg", ".parquet"))
    if suffix == ".onnx":
        with staged(options.output, "file") as draft:
            export_onnx(run.model(), run.task, draft)
        return as_path(options.out)
    from geoprep.api.export import write_samples  # it needs GDAL

    trial = trial_of(run, run.store(), run.device(options.device), unlabelled_too=True)
    answers = pd.DataFrame(run.task.held_out_answers(trial), trial.tested).reindex(range(len(trial.store)))
    columns = {str(name): column.to_numpy() for name, column in answers.items()}
    return write_samples(trial.store, options.output, split=run.split["roles"][0], **columns)
