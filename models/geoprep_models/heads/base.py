"""What every head learns from, and what it provides."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from geoprep_models.heads.folds import Folds

NEVER = -1e4  # the logit of a class that training never met


@dataclass(frozen=True)
class Columns:
    """What an encoder's features are: the first are `learned`, and the rest are given."""

    width: int
    learned: int
    levels: list[int]  # each band's own value, such as the depth
    flags: list[int]  # 1 for the category that a sample lies on

    @property
    def linear_counts(self) -> dict[str, int]:
        return {"learned": self.learned, "levels": len(self.levels), "flags": len(self.flags)}

    def linear_map(self, features: np.ndarray) -> np.ndarray:
        """Picks and scales the features of `linear_counts`. The learned ones share one unit of variance."""
        spread = features.std(axis=0)
        learned = spread[: self.learned]
        learned = (learned + 0.05 * learned.sum() / max(self.learned, 1) + 1e-8) * self.learned**0.5
        scales = np.concatenate([learned, np.maximum(spread[self.levels], 1e-3), np.ones(len(self.flags))])
        return np.eye(self.width)[[*range(self.learned), *self.levels, *self.flags]] / scales[:, None]


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray  # class indices, or strata of values
    clusters: np.ndarray
    balance: float = 0  # 0 weighs samples equally, 1 classes
    targets: np.ndarray | None = None  # (sample, output): values, shares, or 1 for a sample's class
    position: np.ndarray | None = None  # the context's columns for it
    crowding: np.ndarray | None = None  # how many samples lie within a few cells of each, itself included

    def __getitem__(self, places: np.ndarray) -> Examples:
        arrays = {name: value[places] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)

    @property
    def matrix(self) -> np.ndarray:
        assert self.targets is not None
        return self.targets

    @property
    def means(self) -> np.ndarray:
        return np.nansum(self.matrix, axis=0, dtype=float) / np.maximum(np.isfinite(self.matrix).sum(axis=0), 1)

    @property
    def say(self) -> np.ndarray:
        """Samples on one spot share a fifth of their error, so many of them count for at most five."""
        return np.ones(len(self.labels)) if self.crowding is None else 1 / (0.8 + 0.2 * self.crowding)

    @property
    def class_weights(self) -> np.ndarray:
        """They average 1 over the samples. A class of only a few samples never counts in full."""
        weights = (np.bincount(self.labels) + 3.0) ** -self.balance
        return weights / weights[self.labels].mean()

    @property
    def weights(self) -> np.ndarray:
        return self.class_weights[self.labels]


class Fitted(nn.Module):
    """Its buffers are set by fitting, not by gradients, and take their shapes from what is loaded."""

    def __init__(self, **initial: Tensor) -> None:
        super().__init__()
        for name, value in initial.items():
            self.register_buffer(name, value)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name, buffer in list(self.named_buffers(recurse=False)):
            if prefix + name in state_dict:
                setattr(self, name, torch.empty_like(state_dict[prefix + name], device=buffer.device))
        super()._load_from_state_dict(state_dict, prefix, *rest)


class Head(nn.Module):
    """A linear map (`weight`, `bias`) and then `finish`, so that the map can be folded into dense inference."""

    folds: ClassVar[int] = 4  # within the training labels
    tempered: ClassVar[bool] = True  # its logits still need a temperature
    weight: Tensor
    bias: Tensor

    def forward(self, features: Tensor, position: Tensor | None = None) -> Tensor:
        return self.finish(nn.functional.linear(features, self.weight, self.bias), position)

    def finish(self, projected: Tensor, position: Tensor | None = None) -> Tensor:
        return projected

    def chosen(self, probabilities: Tensor) -> Tensor:
        """The index of the class to map."""
        return probabilities.argmax(dim=1)

    def fit(self, known: Examples, choosing: Folds, calibrating: Folds) -> np.ndarray:
        """Learn, making any choices on `choosing`. Returns the outputs for what `calibrating` holds out, in order."""
        raise NotImplementedError
