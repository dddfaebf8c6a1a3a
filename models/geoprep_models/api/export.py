"""`geoprep export RUN`: the model as ONNX, or its samples and predictions as GIS layers."""

import contextlib
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, require_choice
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import Output, staged
from geoprep.store.schema import TEST
from geoprep_models.inference.features import predicted_classes, usable_samples
from geoprep_models.networks.models import Model
from geoprep_models.runs import Run

_TOLERANCE = 1e-3


def export(run: PathLike, *, out: PathLike, overwrite: bool = False) -> Path:
    """End `out` with .onnx for the model, or with .gpkg or .parquet for the test samples with their predictions.

    The ONNX model takes the store's arrays by name, with NaN for no data, and gives calibrated probabilities (or
    features, if it has no classes). It is checked against torch with onnxruntime before it is kept.
    """
    opened, suffix = Run(run), Path(out).suffix.lower()
    require_choice("The ending of -o", suffix, (".onnx", ".gpkg", ".parquet"))
    if suffix != ".onnx":
        return _export_predictions(opened, out, overwrite)
    with staged(Output(out, overwrite), "file") as draft:
        _export_onnx(opened.model(), draft)
    return as_path(out)


def _export_predictions(run: Run, out: PathLike, overwrite: bool) -> Path:
    from geoprep.api.export import write_samples

    store = run.store()
    if run.spec.segments or not run.spec.classes:
        raise GeoprepError(f"{run.path} predicts no class for a sample. Export its store, or end -o with .onnx.")
    predicted = np.full(len(store), None)
    for fold, roles in enumerate(run.split["roles"]):
        model = run.model(fold)
        tested = np.flatnonzero((roles == TEST) & usable_samples(store, model.modality))
        predicted[tested] = np.array(model.classes, object)[predicted_classes(model, store, tested)]
    return write_samples(store, Output(out, overwrite), split=run.split["roles"][0], predicted=predicted)


class _Exported(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, *arrays: Tensor) -> Tensor:
        result = self.model(dict(zip(self.model.arrays, arrays, strict=True)))
        return result.softmax(dim=1) if self.model.classes else result


def _examples(model: Model, count: int) -> tuple[Tensor, ...]:
    """Noise on the scale of the training data, with a gap in each raster."""
    random, examples = torch.Generator().manual_seed(count), []
    for spec in model.spec.normalisation[model.modality].values():
        mean, step = (torch.tensor(values).view(-1, 1, 1) for values in (spec.mean, spec.step))
        values = mean + step * torch.randn(count, *spec.shape, generator=random)
        if not spec.camera:
            values[0, :, :2, :3] = torch.nan
        examples.append(values)
    return tuple(examples)


def _export_onnx(model: Model, path: Path) -> None:
    import onnxruntime

    exported, samples = _Exported(model).eval(), torch.export.Dim("sample")
    with contextlib.ExitStack() as quiet, torch.no_grad():
        quiet.enter_context(warnings.catch_warnings(action="ignore"))
        quiet.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.WARNING)
        program = torch.onnx.export(
            exported,
            _examples(model, 2),
            input_names=model.arrays,
            output_names=["probabilities" if model.classes else "features"],
            dynamic_shapes=(tuple({0: samples} for _ in model.arrays),),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this computer
        facts = {"classes": model.classes, "bands": model.spec.bands, "cell_metres": model.spec.cell_metres}
        program.model.metadata_props.update({name: json.dumps(value) for name, value in facts.items()})
        program.save(path, external_data=False)
        examples = _examples(model, 5)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        theirs = session.run(None, {name: part.numpy() for name, part in zip(model.arrays, examples, strict=True)})[0]
        ours = exported(*examples).numpy()
    if not np.allclose(theirs, ours, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise GeoprepError(
            f"The ONNX model differs from torch by {np.abs(theirs - ours).max():.2g}, so it was not kept."
        )
