"""The device that the torch jobs run on, and clocks that wait for it. Nothing here needs GDAL."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import geoprep_models
from benchmarks import harness
from benchmarks.harness import Action, sized

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
NAME = torch.cuda.get_device_name() if ON_GPU else "CPU"
# Waiting after every step would stop a GPU from queueing work, so its steps are timed in laps.
_STEPS_A_LAP = 30 if ON_GPU else 1
_WARM_LAPS, _TIMED_LAPS = sized((2, 5), quick=(1, 1))
_LONG_RUN = {"steps": 100_000, "epochs": 100_000}  # so that no validation falls among the timed steps


def wait() -> None:
    if ON_GPU:
        torch.cuda.synchronize()


def race(*actions: Action) -> list[float]:
    """As the harness's race, but an action ends when the device has done its work."""
    wait()
    return harness.race(*(lambda action=action: (action(), wait()) for action in actions))


@dataclass(frozen=True)
class _Step:
    seconds: float
    weights: int


class _Timed(Exception):
    """Ends the training."""


def _timed_step(train: Action) -> _Step:
    """From one optimiser step to the next, so with the making of a batch. The median, after a warm start."""
    clock: list[float] = []
    steps = weights = 0

    def tick(optimizer: torch.optim.Optimizer, *_: object) -> None:
        nonlocal steps, weights
        steps += 1
        if steps % _STEPS_A_LAP == 0:
            wait()
            clock.append(time.perf_counter())
        if len(clock) == _WARM_LAPS + _TIMED_LAPS:
            weights = sum(tensor.numel() for group in optimizer.param_groups for tensor in group["params"])
            raise _Timed

    with register_optimizer_step_post_hook(tick), contextlib.suppress(_Timed):
        train()
    assert weights, "the training ended early"
    return _Step(float(np.median(np.diff(clock)[-_TIMED_LAPS:])) / _STEPS_A_LAP, weights)


def step_seconds(recipe: str, store: Any, out: Path, settings: dict[str, Any], *peers: Action) -> list[float]:
    """The seconds of a step of a recipe, and then of each peer, which must train as many weights."""
    settings = _LONG_RUN | settings | {"device": DEVICE}
    steps = [
        _timed_step(train) for train in (lambda: geoprep_models.train(recipe, store, out=out, set=settings), *peers)
    ]
    weights = [step.weights for step in steps]
    assert max(weights) < 1.01 * min(weights), f"the networks differ, with {weights} weights"
    return [step.seconds for step in steps]
