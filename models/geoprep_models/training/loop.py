"""The one training loop. Batches and random draws depend only on the seed and the step, so resuming is exact."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.progress import progress_bar
from geoprep_models.data.batches import INDEX, Batch, Batches
from geoprep_models.objectives.base import Objective
from geoprep_models.runs.tensor_files import load_tensors, prefixed, save_tensors, under
from geoprep_models.training.distributed import fabric_for, from_first
from geoprep_models.training.schedule import Schedule

if TYPE_CHECKING:
    from lightning.fabric import Fabric

_LOGGED_POINTS = 50
_VALIDATIONS = 10
_CHECKPOINT_SECONDS = 30.0

type History = list[dict[str, float]]
type Validation = Callable[[], dict[str, float]]


def fit(
    objective: Objective,
    device: torch.device,
    checkpoint: Path,
    logs: Path | None = None,
    seconds: float = np.inf,
    validate: Validation | None = None,
) -> History:
    """Train, going on from the checkpoint if it exists, and leave the last state in it."""
    recipe, history = objective.context.recipe, []
    objective.to(device).train()
    if 0 not in (recipe.steps, recipe.epochs):
        with fabric_for(device, logs) as fabric:
            history = _Loop(fabric, objective, checkpoint, seconds).run(validate)
    objective.eval()
    return history


def seed_for(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


class _Loop:
    def __init__(self, fabric: Fabric, objective: Objective, checkpoint: Path, seconds: float) -> None:
        self.fabric, self.objective, self.checkpoint = fabric, objective, checkpoint
        self.feeds = list(_batches(objective, fabric))
        self.schedule = Schedule.of(objective.context.recipe, self.feeds[0].count(fabric.world_size), seconds)
        self.optimizer = _optimizer(objective, fabric.device)
        self.history: History = []
        if checkpoint.exists():
            self._restore()

    def run(self, validate: Validation | None) -> History:
        fabric, schedule, context = self.fabric, self.schedule, self.objective.context
        forward, optimizer = fabric.setup(self.objective, self.optimizer, move_to_device=False)
        streams, recent, saved_at = [self._endless(feed) for feed in self.feeds], [], time.monotonic()
        reseed = torch.default_generator.manual_seed if fabric.device.type == "cpu" else torch.manual_seed
        with progress_bar(f"Training {context.recipe.name}", 1) as advance:
            while not schedule.done:
                batches = [next(stream) for stream in streams]
                reseed(seed_for(context.seed, schedule.step, fabric.global_rank))
                for group in self.optimizer.param_groups:
                    group["lr"] = schedule.learning_rate * group["rate"]
                figures = forward(*batches)
                optimizer.zero_grad()
                fabric.backward(figures["loss"])
                optimizer.step()
                recent.append({name: value.detach() for name, value in figures.items()})

                before = schedule.progress
                schedule.advance()
                if schedule.seconds < np.inf:  # clocks differ, and ranks must stop together
                    schedule.progress = from_first(schedule.progress)
                self.objective.after_step(schedule.progress)
                advance(schedule.progress - before)
                if schedule.has_passed(before, _LOGGED_POINTS):
                    self._record(recent, validate if schedule.has_passed(before, _VALIDATIONS) else None)
                    recent = []
                if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
        self._save()
        return self.history

    def _endless(self, feed: Batches) -> Iterator[Batch]:
        rank, ranks = self.fabric.global_rank, self.fabric.world_size
        first, skipped = divmod(self.schedule.step, feed.count(ranks))
        epochs = (feed.epoch(epoch, rank, ranks) for epoch in itertools.count(first))
        return itertools.islice(itertools.chain.from_iterable(epochs), skipped, None)

    def _record(self, steps: list[dict[str, Tensor]], validate: Validation | None) -> None:
        row = {name: torch.stack([figures[name] for figures in steps]).float().mean().item() for name in steps[0]}
        step = self.schedule.step
        if not np.isfinite(row["loss"]):
            raise GeoprepError(f"The loss stopped being finite by step {step}. Lower learning_rate.")
        row |= validate() if validate else {}
        epoch = step / self.feeds[0].count(self.fabric.world_size)
        self.history.append({"step": step, "epoch": epoch, "learning_rate": self.schedule.learning_rate, **row})
        self.fabric.log_dict(row, step)

    def _save(self) -> None:
        if not self.fabric.is_global_zero:
            return
        tensors, schedule = prefixed("objective", self.objective.state_dict()), self.schedule
        for number, state in self.optimizer.state_dict()["state"].items():
            tensors |= prefixed(f"optimizer/{number}", state)
        facts = {"step": schedule.step, "steps": schedule.steps, "progress": schedule.progress, "history": self.history}
        save_tensors(self.checkpoint, tensors, facts)

    def _restore(self) -> None:
        (tensors, facts), schedule = load_tensors(self.checkpoint), self.schedule
        self.objective.load_state_dict(under("objective", tensors))
        self.history, schedule.step = facts["history"], facts["step"]
        same_length = facts["steps"] == schedule.steps
        schedule.progress = facts["progress"] if same_length else facts["step"] / max(schedule.steps, 1)
        for number, parameter in enumerate(p for group in self.optimizer.param_groups for p in group["params"]):
            for name, saved in under(f"optimizer/{number}", tensors).items():
                # The fused optimizer needs each moment laid out in memory as its parameter is.
                state = saved.to(parameter.device) if name == "step" else torch.empty_like(parameter).copy_(saved)
                self.optimizer.state[parameter][name] = state


def _batches(objective: Objective, fabric: Fabric) -> Iterator[Batches]:
    context, ranks = objective.context, fabric.world_size
    for number, feed in enumerate(objective.feeds()):
        store = feed.store or context.store
        if len(feed.samples) < 2 * ranks:
            raise GeoprepError(f"{store.path} has too few samples ({len(feed.samples)}) to train on.")
        size = min(max(2, round(feed.share * context.recipe.batch_size) // ranks), len(feed.samples) // ranks)
        arrays, seed = [*feed.arrays, INDEX], seed_for(context.seed, number)
        yield Batches(
            store, arrays, feed.samples, size, partners=feed.partners, drop_last=True, seed=seed, device=fabric.device
        )


def _optimizer(objective: Objective, device: torch.device) -> torch.optim.Optimizer:
    recipe, sorted_out = objective.context.recipe, defaultdict(list)
    for name, parameter in objective.named_parameters():
        if parameter.requires_grad:
            rate = 1 if name.startswith("model.encoders.") else recipe.head_rate
            sorted_out[rate, recipe.weight_decay if parameter.ndim > 1 else 0].append(parameter)
    groups = [{"params": own, "rate": rate, "weight_decay": decay} for (rate, decay), own in sorted_out.items()]
    return torch.optim.AdamW(groups, fused=device.type != "mps")
