"""Losses, each a plain function of tensors, computed in float32."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoprep_models.data.loading import rank_and_ranks


def gathered(values: Tensor) -> Tensor:
    """The rows of all ranks in rank order, with gradients flowing back to each."""
    if rank_and_ranks()[1] == 1:
        return values
    from torch.distributed.nn.functional import all_gather

    return torch.cat(all_gather(values.contiguous()))


def similarities(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    with torch.autocast(first.device.type, enabled=False):
        return functional.normalize(first.float()) @ functional.normalize(second.float()).T / temperature


def contrast(logits: Tensor, positives: Tensor) -> dict[str, Tensor]:
    """Cross-entropy of finding each row's positive, and how often it is ranked first or in the first five."""
    with torch.no_grad():
        better = (logits >= logits.gather(1, positives[:, None])).sum(dim=1)
    loss = functional.cross_entropy(logits, positives)
    return {"loss": loss, "top1": (better <= 1).float().mean(), "top5": (better <= 5).float().mean()}


def info_nce(first: Tensor, second: Tensor, temperature: float) -> dict[str, Tensor]:
    """SimCLR's loss: each view must find its twin among all other views of all ranks."""
    views = torch.cat([gathered(first), gathered(second)])
    logits = similarities(views, views, temperature).fill_diagonal_(-torch.inf)
    return contrast(logits, torch.arange(len(views), device=views.device).roll(len(views) // 2))


def class_weights(counts: np.ndarray, power: float) -> Tensor:
    """Weights of (1 / frequency) ** power, averaging 1 over the samples; 0 for a class that has none."""
    weights = np.where(counts > 0, np.maximum(counts, 1.0) ** -power, 0)
    return torch.tensor(weights * counts.sum() / (weights * counts).sum(), dtype=torch.float32)


def pixel_losses(logits: Tensor, truth: Tensor, weights: Tensor, names: Sequence[str]) -> dict[str, Tensor]:
    """Any of "cross_entropy", "focal" and "dice", over the pixels whose truth is not -1; 0 if there are none."""
    log_shares = logits.float().movedim(1, -1).flatten(0, -2).log_softmax(dim=1)
    known, classes = truth.flatten() >= 0, truth.flatten().clamp(min=0)
    log_right, weight = log_shares.gather(1, classes[:, None])[:, 0], weights[classes] * known
    weight = weight / weight.sum().clamp(min=1e-9)

    def dice() -> Tensor:
        """One minus the mean soft Dice score of the classes in the batch."""
        zeros = log_shares.new_zeros(len(weights))
        overlap, true = zeros.index_add(0, classes, log_right.exp() * known), zeros.index_add(0, classes, known.float())
        missed = 1 - 2 * overlap / (true + (log_shares.exp() * known[:, None]).sum(dim=0)).clamp(min=1e-9)
        return (missed * (true > 0)).sum() / (true > 0).sum().clamp(min=1)

    losses = {
        "cross_entropy": lambda: -(weight * log_right).sum(),
        "focal": lambda: -(weight * (1 - log_right.exp()) ** 2 * log_right).sum(),
        "dice": dice,
    }
    return {name: losses[name]() for name in names}
