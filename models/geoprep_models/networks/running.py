"""Run a network over the samples of a store."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from geoprep.context import CONTEXT, POSITION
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
    was_training, device = network.training, next(chain(network.parameters(), network.buffers())).device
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


def positions(model: Model, store: Store, samples: np.ndarray) -> np.ndarray | None:
    """What the model's head takes beside the features."""
    return store.array(CONTEXT).read(samples)[:, -len(POSITION) :] if model.spec.context else None
