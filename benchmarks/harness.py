"""Clocks, memory gauges and table rows."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

HEADER = "| Job | geoprep | Peer | Peer's figure | Ratio | Target |\n| --- | --- | --- | --- | --- | --- |"
GEOPREP = [sys.executable, "-m", "geoprep_cli"]
# A fresh parent, since a child's peak memory starts from that of the process it was forked from.
_GAUGE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024))"
)


def best_time(action: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def command_time(*words: object, repeats: int = 3) -> float:
    return best_time(lambda: subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL), repeats)


def measured(*words: object) -> tuple[float, int]:
    """A command's seconds and peak resident bytes."""
    start = time.perf_counter()
    gauged = subprocess.run([sys.executable, "-c", _GAUGE, *map(str, words)], check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - start, int(gauged.stdout)


def memory_row(job: str, seconds: float, peak: int, most_bytes: float) -> str:
    target = f"under {most_bytes / 1e9:g} GB" + ("" if peak < most_bytes else ", **missed**")
    return f"| {job} | {seconds:.3g} s, {peak / 1e9:.2f} GB | | | | {target} |"


def step_seconds(objective: type, recipe: str, store: Any, work: Path, settings: dict[str, Any], warm: int) -> float:
    """The mean time of a training step, after the first few."""
    import geoprep_models

    clock: list[float] = []
    ticking = mock.patch.object(objective, "after_step", lambda *_: clock.append(time.perf_counter()))
    with ticking, mock.patch("geoprep_models.training.folds._validation_scores", return_value={}):
        geoprep_models.train(recipe, store, out=work / "run", set=settings, overwrite=True)
    return (clock[-1] - clock[warm]) / (len(clock) - 1 - warm)


@dataclass(frozen=True)
class Row:
    """Seconds for the same work. With `items`, they are shown as items a second."""

    job: str
    ours: float
    peer: str
    theirs: float
    target: float = 2
    items: int = 0

    def __str__(self) -> str:
        ours, theirs = (self._figure(seconds) for seconds in (self.ours, self.theirs))
        ratio = self.theirs / self.ours
        target = f"{self.target:g}x" + ("" if ratio >= self.target else ", **missed**")
        return f"| {self.job} | {ours} | {self.peer} | {theirs} | {ratio:,.{2 if ratio < 3 else 1}f}x | {target} |"

    def _figure(self, seconds: float) -> str:
        return (
            f"{float(f'{self.items / seconds:.3g}'):,g}/s".replace("e+06", " million")
            if self.items
            else f"{seconds:.3g} s"
        )
