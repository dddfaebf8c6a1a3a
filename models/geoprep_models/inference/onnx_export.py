"""A model as one ONNX file, checked against torch."""

import contextlib
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.runtime.errors import GeoprepError
from geoprep_models.networks.models import Model
from geoprep_models.tasks.base import Task

_TOLERANCE = 1e-3


class _Exported(nn.Module):
    def __init__(self, model: Model, task: Task[Any]) -> None:
        super().__init__()
        self.model, self.task = model, task

    def forward(self, *arrays: Tensor) -> Tensor:
        result = self.model(dict(zip(self.model.arrays, arrays, strict=True)))
        return self.task.estimates(result) if self.task.outputs else result


def _examples(model: Model, count: int) -> tuple[Tensor, ...]:
    """Noise on the scale of the training data, with a gap in each raster."""
    random, examples = torch.Generator().manual_seed(count), []
    for spec in (array for name, array in model.spec.inputs.items() if name in model.arrays):
        mean, step = (torch.tensor(values).view(-1, 1, 1) for values in (spec.mean, spec.step))
        values = mean + step * torch.randn(count, *spec.shape, generator=random)
        if not spec.camera:
            values[0, :, :2, :3] = torch.nan
        examples.append(values)
    if context := model.spec.context:
        centre, spread = torch.tensor(context.centre), torch.tensor(context.spread)
        predictors = centre + spread * torch.randn(count, len(centre), generator=random)
        predictors[0, -1] = torch.nan
        examples.append(torch.cat([predictors, model.get_buffer("head.origin").expand(count, -1)], dim=1))
    return tuple(examples)


def export_onnx(model: Model, task: Task[Any], path: Path) -> None:
    if find_spec("onnxruntime") is None:
        raise GeoprepError(
            "ONNX export needs onnxruntime to check its result, and that has no build for Python 3.15 or later. "
            "Export the run from Python 3.14, with the models extra."
        )
    import onnxruntime

    exported, samples = _Exported(model, task).eval(), torch.export.Dim("sample")
    with contextlib.ExitStack() as quiet, torch.no_grad():
        quiet.enter_context(warnings.catch_warnings(action="ignore"))
        quiet.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.WARNING)
        program = torch.onnx.export(
            exported,
            _examples(model, 2),
            input_names=model.arrays,
            output_names=[task.estimate_name if task.outputs else "features"],
            dynamic_shapes=(tuple({0: samples} for _ in model.arrays),),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this computer
        facts = task.output_facts() | {"bands": model.spec.bands, "cell_metres": model.spec.cell_metres}
        if model.spec.context and model.classes:
            facts["class_favour"] = model.get_buffer("head.favour").tolist()
        program.model.metadata_props.update({name: json.dumps(value) for name, value in facts.items()})
        program.save(path, external_data=False)
        examples = _examples(model, 5)
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 3  # errors only
        session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
        theirs = session.run(None, {name: part.numpy() for name, part in zip(model.arrays, examples, strict=True)})[0]
        ours = exported(*examples).numpy()
    if not np.allclose(theirs, ours, rtol=_TOLERANCE, atol=_TOLERANCE):
        raise GeoprepError(
            f"The ONNX model differs from torch by {np.abs(theirs - ours).max():.2g}, so it was not kept."
        )
