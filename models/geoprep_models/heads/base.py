"""What every head learns from, and what it provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from geoprep_models.heads.folds import Folds

NEVER = -1e4  # the logit of a class that training never met


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray
    clusters: np.ndarray
    balance: float = 0  # 0 weighs samples equally, 1 classes

    def __getitem__(self, places: np.ndarray) -> Examples:
        return Examples(self.features[places], self.labels[places], self.clusters[places], self.balance)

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


class Head(nn.Module, ABC):
    """A linear map (`weight`, `bias`) and then `finish`, so that the map can be folded into dense inference."""

    weight: Tensor
    bias: Tensor

    def forward(self, features: Tensor) -> Tensor:
        return self.finish(nn.functional.linear(features, self.weight, self.bias))

    def finish(self, projected: Tensor) -> Tensor:
        return projected

    @abstractmethod
    def fit(self, known: Examples, choosing: Folds, calibrating: Folds) -> np.ndarray:
        """Learn, making any choices on `choosing`. Returns the outputs for what `calibrating` holds out, in order."""
