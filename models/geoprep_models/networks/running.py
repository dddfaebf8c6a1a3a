"""Run a network over the samples of a store."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.store.reader import Store
from geoprep_models.data.batches import Batch, in_order
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.models import Model


def outputs(
    network: nn.Module,
    store: Store,
    arrays: list[str],
    samples: np.ndarray,
    call: Callable[[Batch], Tensor] | None = None,
) -> Iterator[np.ndarray]:
    """The network's output, batch by batch, in evaluation mode."""
    was_training, device = network.training, next(network.parameters()).device
    network.eval()
    try:
        for batch in in_order(store, arrays, samples, device):
            with torch.no_grad():
                result = (call or network)(batch)
            yield result.cpu().numpy()
    finally:
        network.train(was_training)


def features(encoder: Encoder, store: Store, samples: np.ndarray) -> np.ndarray:
    return np.concatenate([np.empty((0, encoder.width), np.float32), *outputs(encoder, store, encoder.arrays, samples)])


def predicted_classes(model: Model, store: Store, samples: np.ndarray) -> np.ndarray:
    return np.concatenate([logits.argmax(axis=1) for logits in outputs(model, store, model.arrays, samples)])
