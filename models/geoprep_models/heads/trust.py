"""What a model knows about its own reliability."""

import torch
from torch import Tensor

from geoprep_models.heads.base import Fitted

COVERAGE = 0.9


class Trust(Fitted):
    temperature: Tensor  # divides the logits
    least_probability: Tensor  # of a class in a conformal set; -1 if there were no held-out labels to find it from
    weight: Tensor  # with `bias`, maps features to a small space in which distances are measured
    bias: Tensor
    reference: Tensor  # training samples in that space
    farthest: Tensor  # from a training sample, for a cell inside the area of applicability

    def __init__(self) -> None:
        scalars = {"temperature": 1.0, "least_probability": -1.0, "farthest": 1.0}
        empty = {"weight": torch.zeros(0, 0), "bias": torch.zeros(0), "reference": torch.zeros(0, 0)}
        super().__init__(**{name: torch.tensor(value) for name, value in scalars.items()}, **empty)

    @property
    def calibrated(self) -> bool:
        return bool(self.least_probability >= 0)

    @property
    def has_area(self) -> bool:
        return len(self.reference) > 0

    def in_set(self, probabilities: Tensor) -> Tensor:
        """Which classes, on axis 1, are in the conformal set. The likeliest always is."""
        return probabilities >= probabilities.amax(dim=1, keepdim=True).clamp(max=float(self.least_probability))

    def novelty(self, places: Tensor) -> Tensor:
        """The distance to the nearest training sample; above 1 is outside the area of applicability."""
        return nearest_distance(places, self.reference) / self.farthest


def nearest_distance(places: Tensor, reference: Tensor) -> Tensor:
    """From each row of `places` to the nearest row of `reference`, in pieces that stay in the cache."""
    sizes = reference.square().sum(dim=1)
    least = torch.cat([torch.addmm(sizes, part, reference.T, alpha=-2).amin(dim=1) for part in places.split(256)])
    return (least + places.square().sum(dim=1)).clamp(min=0).sqrt()
