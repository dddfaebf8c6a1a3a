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


def summed(values: Tensor) -> Tensor:
    """Over all ranks, so that a ratio of sums is that of the joined batch."""
    return gathered(values[None]).sum(dim=0)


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


def pixel_weights(counts: np.ndarray, power: float) -> Tensor:
    """Classes of a few pixels would get plain weights that swamp the rest."""
    return class_weights(counts + 1e-3 * counts.sum(), power)


def pixel_losses(logits: Tensor, truth: Tensor, weights: Tensor, names: Sequence[str]) -> dict[str, Tensor]:
    """Any of "cross_entropy", "focal" and "dice", over the pixels whose truth is not -1; 0 if there are none."""
    log_shares = logits.float().movedim(1, -1).flatten(0, -2).log_softmax(dim=1)
    known, classes = truth.flatten() >= 0, truth.flatten().clamp(min=0)
    log_right = log_shares.gather(1, classes[:, None])[:, 0]
    weight = weights[classes] * known
    weight = weight / summed(weight.sum()).clamp(min=1e-9)

    def dice() -> Tensor:
        """One minus the mean soft Dice score of the classes in the batch."""
        zeros = log_shares.new_zeros(len(weights))
        sums = (zeros.index_add(0, classes, log_right.exp() * known), zeros.index_add(0, classes, known.float()))
        overlap, true, predicted = summed(torch.stack([*sums, (log_shares.exp() * known[:, None]).sum(dim=0)]))
        missed = 1 - 2 * overlap / (true + predicted).clamp(min=1e-9)
        return (missed * (true > 0)).sum() / (true > 0).sum().clamp(min=1)

    losses = {
        "cross_entropy": lambda: -summed((weight * log_right).sum()),
        "focal": lambda: -summed((weight * (1 - log_right.exp()) ** 2 * log_right).sum()),
        "dice": dice,
    }
    return {name: losses[name]() for name in names}


def cross_modal(first: Tensor, second: Tensor, places: Tensor, temperature: float) -> dict[str, Tensor]:
    """InfoNCE from each modality to the other. Samples whose places are within 1 are not each other's negatives."""
    places = gathered(places)
    close = (places[:, None] - places).norm(dim=-1) < 1
    logits = similarities(gathered(first), gathered(second), temperature).masked_fill(
        close.fill_diagonal_(False), -torch.inf
    )
    there, back = (contrast(way, torch.arange(len(logits), device=logits.device)) for way in (logits, logits.T))
    return {name: (there[name] + back[name]) / 2 for name in there}


def supervised_contrast(views: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Each view's mean log-likelihood of finding the other views of its class, negated."""
    views, labels = gathered(views), gathered(labels)
    log_shares = similarities(views, views, temperature).fill_diagonal_(-torch.inf).log_softmax(dim=1)
    positive = (labels[:, None] == labels).fill_diagonal_(False)
    return -(log_shares.masked_fill(~positive, 0).sum(dim=1) / positive.sum(dim=1).clamp(min=1)).mean()


def vicreg(first: Tensor, second: Tensor) -> Tensor:
    """Invariance and variance weighted 25, covariance 1."""
    views = gathered(first).float(), gathered(second).float()
    loss = 25 * functional.mse_loss(*views)
    with torch.autocast(first.device.type, enabled=False):
        for covariance in (view.T.cov() for view in views):
            variance = covariance.diagonal()
            loss = loss + 12.5 * (1 - (variance + 1e-4).sqrt()).relu().mean()
            loss = loss + (covariance.square().sum() - variance.square().sum()) / len(variance)
    return loss


def squared_error(rebuilt: Tensor, target: Tensor) -> Tensor:
    """The mean over the cells that the target has."""
    known = ~target.isnan()
    return ((rebuilt.float() - target.nan_to_num(0)) * known).square().sum() / known.sum().clamp(min=1)


def gaussian_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """The mean Kullback-Leibler divergence of each row's Gaussian from the standard one."""
    return (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1).mean() / 2


def tag_loss(logits: Tensor, tags: Tensor) -> Tensor:
    """Binary cross-entropy over the tags that are not -1."""
    losses = functional.binary_cross_entropy_with_logits(logits.float(), tags.float().clamp(min=0), reduction="none")
    return summed((losses * (tags >= 0)).sum()) / summed((tags >= 0).sum().float()).clamp(min=1)
