"""The Lightning module and trainer that every objective runs on."""

import contextlib
import itertools
import logging
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lightning.pytorch as lightning
import numpy as np
import torch
from torch import Tensor

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.progress import progress_bar
from geoprep_models.data.batches import INDEX, Batch, Batches
from geoprep_models.devices import choose_device, precision_for
from geoprep_models.objectives.base import Objective
from geoprep_models.tensorfiles import load_tensors, prefixed, save_tensors, under
from geoprep_models.training.distributed import trainer_settings
from geoprep_models.training.schedule import Schedule

_LOGGED_POINTS = 50
_VALIDATIONS = 10
_CHECKPOINT_SECONDS = 30.0
History = list[dict[str, float]]


def seed_for(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


class Learner(lightning.LightningModule):
    """One stream of steps. Batches and random draws depend only on the seed and the step, so resuming is exact."""

    def __init__(
        self, objective: Objective, checkpoint: Path, seconds: float, validate: Callable[[], dict[str, float]] | None
    ) -> None:
        super().__init__()
        self.objective = objective
        self._checkpoint = checkpoint
        self._seconds = seconds
        self._validate = validate
        self.history: History = []
        self._recent: list[dict[str, Tensor]] = []
        self._saved_at = time.monotonic()
        self.advance: Callable[[float], None] = lambda amount: None

    def setup(self, stage: str) -> None:
        context, ranks = self.objective.context, self.trainer.world_size
        self._feeds = []
        for number, feed in enumerate(self.objective.feeds()):
            store = feed.store or context.store
            if len(feed.samples) < 2 * ranks:
                raise GeoprepError(f"{store.path} has too few samples ({len(feed.samples)}) to train on.")
            size = min(max(2, round(feed.share * context.recipe.batch_size) // ranks), len(feed.samples) // ranks)
            settings: dict[str, Any] = {
                "seed": seed_for(context.seed, number),
                "device": self.trainer.strategy.root_device,
            }
            self._feeds.append(
                Batches(
                    store,
                    [*feed.arrays, INDEX],
                    feed.samples,
                    size,
                    partners=feed.partners,
                    drop_last=True,
                    **settings,
                )
            )
        self.schedule = Schedule.of(context.recipe, self._feeds[0].count(ranks), self._seconds)
        self._restored: dict[str, Tensor] = {}
        if self._checkpoint.exists():
            self._restored, facts = load_tensors(self._checkpoint)
            self.objective.load_state_dict(under("objective", self._restored))
            self.history, self.schedule.step = facts["history"], facts["step"]
            self.schedule.progress = (
                facts["progress"]
                if facts["steps"] == self.schedule.steps
                else facts["step"] / max(self.schedule.steps, 1)
            )

    def train_dataloader(self) -> Iterator[tuple[Batch, ...]]:
        return zip(*map(self._endless, self._feeds), strict=False)

    def _endless(self, feed: Batches) -> Iterator[Batch]:
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        first, skipped = divmod(self.schedule.step, feed.count(ranks))
        epochs = (feed.epoch(epoch, rank, ranks) for epoch in itertools.count(first))
        return itertools.islice(itertools.chain.from_iterable(epochs), skipped, None)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch  # made there

    def configure_optimizers(self) -> torch.optim.Optimizer:
        recipe, sorted_out = self.objective.context.recipe, defaultdict(list)
        for name, parameter in self.objective.named_parameters():
            if parameter.requires_grad:
                rate = 1 if name.startswith("model.encoders.") else recipe.head_rate
                sorted_out[rate, recipe.weight_decay * (parameter.ndim > 1)].append(parameter)
        groups = [{"params": own, "rate": rate, "weight_decay": decay} for (rate, decay), own in sorted_out.items()]
        self._optimizer = torch.optim.AdamW(groups, fused=self.device.type != "mps")
        for number, parameter in enumerate(itertools.chain.from_iterable(sorted_out.values())):
            for name, saved in under(f"optimizer/{number}", self._restored).items():
                # The fused optimizer needs each moment laid out in memory as its parameter is.
                state = saved.to(self.device) if name == "step" else torch.empty_like(parameter).copy_(saved)
                self._optimizer.state[parameter][name] = state
        return self._optimizer

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> int | None:
        if self.schedule.done:
            self.trainer.should_stop = True
            return -1
        seed = seed_for(self.objective.context.seed, self.schedule.step, self.trainer.global_rank)
        if self.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)
        for group in self._optimizer.param_groups:
            group["lr"] = self.schedule.learning_rate * group["rate"]
        return None

    def training_step(self, batches: tuple[Batch, ...]) -> Tensor:
        figures = self.objective(*batches)
        self._recent.append({name: value.detach() for name, value in figures.items()})
        return figures["loss"]

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        before = self.schedule.progress
        self.schedule.advance()
        if self.trainer.world_size > 1 and self._seconds < np.inf:  # clocks differ; ranks must stop together
            self.schedule.progress = self.trainer.strategy.broadcast(self.schedule.progress)
        progress = self.schedule.progress
        self.objective.after_step(progress)
        self.advance(progress - before)
        if int(progress * _LOGGED_POINTS) > int(before * _LOGGED_POINTS):
            self._record(validate=int(progress * _VALIDATIONS) > int(before * _VALIDATIONS))
        if time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS:
            self.save()

    def _record(self, validate: bool) -> None:
        row = {
            name: torch.stack([step[name] for step in self._recent]).float().mean().item() for name in self._recent[0]
        }
        if not np.isfinite(row["loss"]):
            raise GeoprepError(f"The loss stopped being finite by step {self.schedule.step}. Lower learning_rate.")
        if validate and self._validate:
            row |= self._validate()
        epoch = self.schedule.step / self._feeds[0].count(self.trainer.world_size)
        self.history.append(
            {"step": self.schedule.step, "epoch": epoch, "learning_rate": self.schedule.learning_rate, **row}
        )
        self._recent = []
        for logger in self.trainer.loggers:
            logger.log_metrics(row, self.schedule.step)

    def save(self) -> None:
        self._saved_at = time.monotonic()
        if not self.trainer.is_global_zero:
            return
        tensors = prefixed("objective", self.objective.state_dict())
        for number, state in self._optimizer.state_dict()["state"].items():
            tensors |= prefixed(f"optimizer/{number}", state)
        schedule = self.schedule
        facts = {"step": schedule.step, "steps": schedule.steps, "progress": schedule.progress, "history": self.history}
        save_tensors(self._checkpoint, tensors, facts)


def fit(
    objective: Objective,
    checkpoint: Path,
    logs: Path | None = None,
    seconds: float = np.inf,
    validate: Callable[[], dict[str, float]] | None = None,
) -> History:
    """Train, going on from the checkpoint if it exists, and leave the last state in it."""
    recipe = objective.context.recipe
    device = choose_device(recipe.device)
    if 0 in (recipe.steps, recipe.epochs):
        objective.to(device).eval()
        return []
    learner = Learner(objective.train(), checkpoint, seconds, validate)
    with _quiet_lightning(), progress_bar(f"Training {objective.context.recipe.name}", 1) as learner.advance:
        trainer = lightning.Trainer(
            accelerator=device.type,
            **trainer_settings(),
            precision=precision_for(device),
            max_epochs=1,
            logger=lightning.loggers.TensorBoardLogger(logs, name="", version="", default_hp_metric=False)
            if logs
            else False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            benchmark=device.type == "cuda",
        )
        try:
            trainer.fit(learner)
        except SystemExit:  # how Lightning ends on Ctrl-C and SIGTERM
            raise KeyboardInterrupt from None
    learner.save()
    objective.to(device).eval()
    return learner.history


@contextlib.contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's advice is about a Trainer that users never see."""
    loggers = [logging.getLogger(name) for name in ("lightning.pytorch", "lightning.fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
