"""A training step recorded as a CUDA graph. On small patches, launching kernels takes longer than running them."""

import torch
from torch import Tensor

from geoprep_models.data.batches import Batch
from geoprep_models.objectives.base import Objective

_REHEARSALS = 3  # cuDNN chooses its algorithms before the recording


class Replay:
    """Each call runs the forward and backward passes on new batches, and overwrites the parameters' gradients."""

    def __init__(self, objective: Objective, batches: tuple[Batch, ...]) -> None:
        self._objective, self._graph = objective, torch.cuda.CUDAGraph()
        self._inputs = [{name: values.clone() for name, values in batch.items()} for batch in batches]
        buffers = [(buffer, buffer.clone()) for buffer in objective.buffers()]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([objective.model.device]):
            with torch.cuda.stream(stream):
                for _ in range(_REHEARSALS):
                    self._step()
            # A loader's thread may copy to the device meanwhile.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._figures = self._step()
        for buffer, before in buffers:
            buffer.copy_(before)

    def _step(self) -> dict[str, Tensor]:
        self._objective.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            figures = self._objective(*self._inputs)
        with torch.autocast("cuda", enabled=False):
            figures["loss"].backward()
        return {name: value.detach() for name, value in figures.items()}

    def __call__(self, *batches: Batch) -> dict[str, Tensor]:
        for recorded, batch in zip(self._inputs, batches, strict=True):
            for name, values in recorded.items():
                values.copy_(batch[name])
        self._graph.replay()
        return {name: value.clone() for name, value in self._figures.items()}
