"""A Gaussian process on terrain and position, through landmarks, so that its cost does not grow with the labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoprep.context import POSITION_STEP
from geoprep_models.heads.base import NEVER, Columns, Examples, Fitted, Head
from geoprep_models.heads.folds import Folds, held_out
from geoprep_models.heads.intervals import Intervals
from geoprep_models.heads.process_fitting import Posterior, Tuning, favoured, spread_out, terrain_landmarks

type Link = Literal["logits", "shares", "values"]

_LEVEL_KNOTS = np.linspace(-3, 3, 9)  # in standard deviations
_MOST_PLACES = 256
_SOFTNESS = 0.004
_ROWS_AT_ONCE = 512  # so that the kernels stay in the processor's cache


class Process(Fitted, Head):
    """The sum of a linear part, a curve in each band's level, a kernel on all terrain, and one on position.

    The linear map gives the linear part, then the scaled terrain, then the levels. Classes are learnt as shares.
    """

    folds, tempered = 8, False
    weight: Tensor
    bias: Tensor
    landmarks: Tensor  # (landmark, terrain feature)
    knots: Tensor
    origin: Tensor  # as the context's position columns
    reach: Tensor  # metres: the labels' spread
    places: Tensor  # (landmark, 3), from the origin in units of `reach`
    coefficients: Tensor  # (kernel column, output)
    mean: Tensor
    bounds: Tensor  # (low / high, output)
    favour: Tensor  # multiplies the probabilities when a class is chosen

    def __init__(self, outputs: int, link: Link, columns: Columns) -> None:
        names = "weight bias landmarks origin reach places coefficients mean bounds favour"
        super().__init__(knots=torch.tensor(_LEVEL_KNOTS).float(), **{name: torch.zeros(0) for name in names.split()})
        self.outputs, self.link, self.columns, self.intervals = outputs, link, columns, Intervals()

    def finish(self, projected: Tensor, position: Tensor | None = None) -> Tensor:
        linear, inputs = projected[:, : self.outputs], projected[:, self.outputs :]
        places = self._placed(position) if position is not None else inputs[:, :0]
        if inputs.device.type != "cpu" or torch.compiler.is_compiling():
            return self.linked(linear + self._nonlinear(inputs, places))
        parts = map(self._nonlinear, inputs.split(_ROWS_AT_ONCE), places.split(_ROWS_AT_ONCE), strict=True)
        return self.linked(linear + torch.cat(list(parts)))

    def chosen(self, probabilities: Tensor) -> Tensor:
        return (probabilities * self.favour).argmax(dim=1)

    def _placed(self, position: Tensor) -> Tensor:
        steps, rest = (position - self.origin).chunk(2, dim=1)
        return (steps * POSITION_STEP + rest) / self.reach

    def _nonlinear(self, inputs: Tensor, places: Tensor) -> Tensor:
        kernels = self._kernels(inputs, places)
        rows = self.coefficients.split([kernel.shape[1] for kernel in kernels])
        return torch.stack([kernel @ part for kernel, part in zip(kernels, rows, strict=True) if len(part)]).sum(dim=0)

    def _kernels(self, inputs: Tensor, places: Tensor) -> list[Tensor]:
        """With the landmarks of the terrain, of each level and of position."""
        terrain, levels = inputs.tensor_split([self.landmarks.shape[1]], dim=1)
        curves = (-0.5 * (levels[..., None] - self.knots).square()).exp().flatten(1)
        near = _near(places, self.places) if len(self.places) else places
        return [_squared_distances(terrain, self.landmarks, -1).exp_(), curves, near]

    def linked(self, raw: Tensor) -> Tensor:
        if self.link == "values":
            return raw.clamp(*self.bounds)
        # A probability nears 0 smoothly, so that unlikely classes keep their order. Cover may well be 0.
        smooth = self.link == "logits"
        shares = (raw + (raw.square() + _SOFTNESS * self.mean).sqrt()) / 2 if smooth else raw.clamp(min=1e-9)
        shares = shares / shares.sum(dim=1, keepdim=True)
        return shares if self.link == "shares" else torch.where(self.mean > 0, shares.clamp(min=1e-30).log(), NEVER)

    def _estimates(self, raw: np.ndarray) -> np.ndarray:
        linked = self.linked(torch.from_numpy(raw).float())
        return (linked.exp() if self.link == "logits" else linked).numpy()

    def fit(self, known: Examples, choosing: Folds, calibrating: Folds) -> np.ndarray:
        device, folds = self.knots.device, calibrating or choosing
        self.cpu()
        held = known[held_out(folds)]
        trials = [self._basis(known[fitting]).trial(known[fitting], known[asked]) for fitting, asked in folds]
        basis = self._basis(known)
        tuning, raw = Tuning.best(trials, held, self._estimates, self.link == "values")
        self._keep(basis, tuning.coefficients(basis.posterior(known)))
        estimates = self._estimates(raw)
        if self.link == "logits":
            self.favour = torch.from_numpy(favoured(self.mean.numpy(), estimates))
        else:
            self.intervals.fit(estimates, held.matrix, held.clusters, self.bounds.numpy())
        outputs = self.linked(torch.from_numpy(raw).float()).numpy()
        self.to(device)
        return outputs if calibrating else outputs[:0]

    def _basis(self, known: Examples) -> _Basis:
        """Set everything that does not depend on the fit's coefficients."""
        features, columns, targets = known.features, self.columns, known.matrix
        terrain, scale, landmarks = terrain_landmarks(known, columns, self.link == "values")
        mean, spread = features.mean(axis=0), features.std(axis=0)
        picked = np.eye(len(mean))[[*terrain, *columns.levels]]
        weight = picked * np.append(scale, 1 / np.maximum(spread[columns.levels], 1e-3))[:, None]
        state = {"weight": weight, "bias": -weight @ mean, "landmarks": landmarks, "mean": known.means}
        known_targets = np.ma.masked_invalid(targets)
        bounds = [known_targets.min(axis=0).filled(0), known_targets.max(axis=0).filled(0)]
        state["bounds"] = np.array(bounds if self.link == "values" else [[0] * self.outputs, [1] * self.outputs])
        if known.position is not None:
            steps, rest = np.hsplit(known.position - known.position[0].astype(float), 2)
            metres = steps * POSITION_STEP + rest
            middle = metres.mean(axis=0).round()
            reach = max(float(np.sqrt(np.square(metres - middle).sum(axis=1).mean())), 1)
            state["origin"] = known.position[0] + np.append(np.zeros(3), middle)
            state |= {"reach": np.array(reach), "places": ((metres - middle) / reach)[spread_out(metres, _MOST_PLACES)]}
        for name, value in state.items():
            setattr(self, name, torch.tensor(value, dtype=torch.float32))
        return _Basis(self, columns.linear_map(features), mean)

    def _keep(self, basis: _Basis, coefficients: np.ndarray) -> None:
        constant, linear, kernels = np.split(coefficients, [1, 1 + len(basis.linear)])
        weight = linear.T @ basis.linear
        bias = self.mean.numpy() + constant[0] - weight @ basis.mean
        self.weight = torch.cat([torch.from_numpy(weight).float(), self.weight])
        self.bias = torch.cat([torch.from_numpy(bias).float(), self.bias])
        self.coefficients = torch.from_numpy(kernels).float().contiguous()


@dataclass(frozen=True)
class _Basis:
    """The columns whose weighted sum is the process: a constant, the linear part and the kernels."""

    head: Process
    linear: np.ndarray  # (column, feature)
    mean: np.ndarray

    def at(self, samples: Examples) -> np.ndarray:
        head = self.head
        inputs = functional.linear(torch.from_numpy(samples.features), head.weight, head.bias)
        places = inputs[:, :0] if samples.position is None else head._placed(torch.from_numpy(samples.position))
        kernels = [kernel.numpy() for kernel in head._kernels(inputs, places)]
        return np.hstack([np.ones((len(inputs), 1)), (samples.features - self.mean) @ self.linear.T, *kernels])

    def posterior(self, known: Examples) -> Posterior:
        head, columns = self.head, self.head.columns
        curve = np.exp(-0.5 * np.subtract.outer(_LEVEL_KNOTS, _LEVEL_KNOTS) ** 2)
        priors = {
            "constant": np.eye(1),
            **{name: np.eye(count) for name, count in columns.linear_counts.items()},
            "terrain": _squared_distances(head.landmarks, head.landmarks, -1).exp().numpy(),
            "curves": np.kron(np.eye(len(columns.levels)), curve),
            "position": _near(head.places, head.places).numpy() if len(head.places) else np.eye(0),
        }
        return Posterior.of(self.at(known), known, priors)

    def trial(self, fitting: Examples, asked: Examples) -> tuple[np.ndarray, np.ndarray]:
        """The mean for each asked sample, and as (mixture, sample, output) each mixture's departure from it."""
        departures = self.at(asked) @ self.posterior(fitting).of_each_mixture()
        return np.broadcast_to(fitting.means, departures.shape[1:]), departures


def _squared_distances(points: Tensor, landmarks: Tensor, times: float = 1) -> Tensor:
    sizes = times * landmarks.square().sum(dim=1)
    return torch.addmm(sizes, points, landmarks.T, alpha=-2 * times).add_(times * points.square().sum(1, keepdim=True))


def _near(places: Tensor, landmarks: Tensor) -> Tensor:
    """Exponential kernels at 32% and 8% of the labels' spread. Two spreads from any label, nothing is left."""
    wide = _squared_distances(places, landmarks, 0.32**-2).clamp_(0, 400).add_(1e-3).sqrt_().neg_().exp_()
    return torch.lerp(wide, wide.square().square_(), 1 / 3)
