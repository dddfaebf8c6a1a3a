"""Losses, each a plain function of tensors, computed in float32."""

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
