"""How far training has come, and the learning rate there."""

import math
import time
from dataclasses import dataclass, field

from geoprep_models.recipes.schema import Recipe

_FINAL_RATE = 1 / 50


@dataclass
class Schedule:
    """Runs from 0 to 1 over `steps`, or over `seconds` if they run out first."""

    recipe: Recipe
    steps: int
    seconds: float = math.inf
    step: int = 0
    progress: float = 0.0
    _clock: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, recipe: Recipe, batches_per_epoch: int, seconds: float) -> Schedule:
        by_epochs = None if recipe.epochs is None else recipe.epochs * batches_per_epoch
        return cls(recipe, min(steps for steps in (recipe.steps, by_epochs) if steps is not None), seconds)

    @property
    def done(self) -> bool:
        return self.progress >= 1 or self.step >= self.steps

    def advance(self) -> None:
        self.step += 1
        by_time = (time.monotonic() - self._clock) / self.seconds
        self.progress = min(1.0, max(self.progress, self.step / self.steps, by_time))

    def has_passed(self, before: float, parts: int) -> bool:
        """Whether one of this many equal parts of the schedule has ended since the progress was `before`."""
        return self.done or int(self.progress * parts) > int(before * parts)

    @property
    def learning_rate(self) -> float:
        """A linear warm-up, then a cosine."""
        warmup = self.recipe.warmup
        rising = min(1.0, (self.progress + 1 / self.steps) / warmup) if warmup else 1.0
        falling = _FINAL_RATE + (1 - _FINAL_RATE) * (1 + math.cos(math.pi * self.progress)) / 2
        return self.recipe.learning_rate * rising * falling
