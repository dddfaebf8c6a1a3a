"""A mean teacher: a slowly moving copy of a segmenter, which labels images for it."""

import copy

import torch
from torch import Tensor, nn


class Teacher(nn.Module):
    steps: Tensor

    def __init__(self, student: nn.Module, momentum: float) -> None:
        super().__init__()
        self.network, self._momentum = copy.deepcopy(student).requires_grad_(False), momentum
        self.register_buffer("steps", torch.zeros(()))

    @torch.no_grad()
    def forward(self, inputs: Tensor, confidence: float) -> tuple[Tensor, Tensor]:
        """Each pixel's label, and its weight: the share of its image of which the teacher is that confident."""
        sureness, labels = self.network.eval()(inputs).softmax(dim=1).max(dim=1)
        return labels, (sureness >= confidence).float().mean(dim=(1, 2), keepdim=True).expand_as(sureness)

    @torch.no_grad()
    def follow(self, student: nn.Module, progress: float) -> None:
        """The batch statistics follow too. The teacher looks back a twentieth of the run at most."""
        self.steps += 1
        steps = float(self.steps)
        pull = max(1 / steps, 1 - self._momentum, min(1, 20 * progress / steps))
        for mine, students in zip(self.network.state_dict().values(), student.state_dict().values(), strict=True):
            if mine.is_floating_point():
                mine.lerp_(students, pull)
            else:
                mine.copy_(students)
