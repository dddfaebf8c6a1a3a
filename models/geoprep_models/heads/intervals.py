"""90% intervals round predicted values, from errors on held-out blocks."""

import numpy as np
import torch
from torch import Tensor

from geoprep_models.heads.base import Fitted
from geoprep_models.heads.trust import COVERAGE

_FEWEST_ERRORS, _NEAR_BOUND = 10, 0.01


class Intervals(Fitted):
    """An interval's width is a quadratic in the prediction, so that it narrows where cover is near 0 or 100%."""

    bounds: Tensor  # (low / high, output): of the targets
    span: Tensor  # likewise, of the predictions that the quadratic was fitted to
    width: Tensor  # (power, output)
    ends: Tensor  # (low / high, output), in widths from the prediction

    def __init__(self) -> None:
        super().__init__(**{name: torch.zeros(0) for name in ("bounds", "span", "width", "ends")})

    def forward(self, estimates: Tensor) -> tuple[Tensor, Tensor]:
        widths = self._widths(estimates)
        (least, most), (low, high) = self.bounds, (estimates + end * widths for end in self.ends)
        near = _NEAR_BOUND * (most - least)  # much cover is exactly 0, which an interval from 0.3% would miss
        return torch.where(low < least + near, least, low), torch.where(high > most - near, most, high)

    def _widths(self, estimates: Tensor) -> Tensor:
        """In mean errors."""
        place = self._place(estimates)
        return (self.width[0] + place * (self.width[1] + place * self.width[2])).clamp(min=0.5)

    def _place(self, estimates: Tensor) -> Tensor:
        return (2 * (estimates - self.span[0]) / (self.span[1] - self.span[0] + 1e-12) - 1).clamp(-1, 1)

    def fit(self, estimates: np.ndarray, truth: np.ndarray, blocks: np.ndarray, bounds: np.ndarray) -> None:
        """With too few errors to judge by, an interval is the target's whole range."""
        self.bounds = torch.from_numpy(bounds.copy())
        self.span = torch.from_numpy(np.percentile(estimates, [2, 98], axis=0) if len(truth) else bounds.copy()).float()
        self.width, self.ends = torch.zeros(3, bounds.shape[1]), 4 * (self.bounds - self.bounds.flip(0))
        guesses, errors = torch.from_numpy(estimates), truth - estimates
        for output, known in enumerate(np.isfinite(truth).T):
            if known.sum() < _FEWEST_ERRORS:
                continue
            sizes = np.abs(errors[known, output])
            powers = np.vander(self._place(guesses)[known, output].numpy(), 3, increasing=True)
            shrunk = powers.T @ powers + np.diag([0, 10, 10])
            self.width[:, output] = torch.from_numpy(np.linalg.solve(shrunk, powers.T @ sizes / (sizes.mean() + 1e-30)))
            scaled = errors[known, output] / self._widths(guesses)[known, output].numpy()
            self.ends[:, output] = torch.from_numpy(_ends(scaled, blocks[known]))


def _ends(errors: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """A few blocks may all err one way, so neither end is let close in, and both widen as the blocks get fewer."""
    tail, least = (1 - COVERAGE) / 2, np.quantile(np.abs(errors), 0.75)
    low, high = np.quantile(errors, [tail, 1 - tail], method="weibull")
    shares = np.unique(blocks, return_counts=True)[1] / len(blocks)
    return np.array([min(low, -least), max(high, least)], np.float32) * np.float32(1 + np.square(shares).sum())
