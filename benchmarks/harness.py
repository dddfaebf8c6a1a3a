"""Clocks, a memory gauge and the speed table's rows."""

import functools
import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

type Action = Callable[[], object]

HEADER = "| Job | geoprep | Peer | Peer's figure | Ratio | Target |\n| --- | --- | --- | --- | --- | --- |"
GEOPREP = (sys.executable, "-m", "geoprep_cli")
QUICK = "GEOPREP_BENCHMARKS_QUICK"  # a variable, so that the process of each job sees it
_ENOUGH_SECONDS = 1.5  # of all tries but the first, which also loads libraries
# A fresh parent, since a child's peak memory starts from that of the process it was forked from.
_GAUGE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024))"
)


def sized[T](full: T, quick: T) -> T:
    return quick if os.environ.get(QUICK) else full


def run_job(name: str, inputs: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        for row in importlib.import_module(f"benchmarks.jobs.{name}").run(inputs, Path(work)):
            print(row, flush=True)


def seconds(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def race(*actions: Action) -> list[float]:
    """The best seconds of each. They take turns, so that each has the same tries on a machine in the same state."""
    rounds: list[list[float]] = []
    for _ in range(sized(5, quick=1)):
        rounds.append([seconds(action) for action in actions])
        if sum(map(sum, rounds[1:])) > _ENOUGH_SECONDS:
            break
    return [min(tries) for tries in zip(*rounds, strict=True)]


def command(*words: object) -> Action:
    """geoprep, as a new process."""
    return _process(*GEOPREP, *words)


def script(peer: ModuleType, *words: object) -> Action:
    """A peer, as a new process."""
    return _process(sys.executable, peer.__file__, *words)


def _process(*words: object) -> Action:
    return functools.partial(subprocess.run, list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def measured(*words: object) -> tuple[float, int]:
    """A geoprep command's seconds and peak resident bytes."""
    start = time.perf_counter()
    gauge = [sys.executable, "-c", _GAUGE, *GEOPREP, *map(str, words)]
    peak = int(subprocess.run(gauge, check=True, stdout=subprocess.PIPE).stdout)
    return time.perf_counter() - start, peak


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


@dataclass(frozen=True)
class Row:
    """Seconds for the same work. With `items`, they are shown as items a second."""

    job: str
    ours: float
    peer: str
    theirs: float
    target: float | None = 2
    items: int = 0

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        target = "None" if self.target is None else f"{self.target:g}x"
        if self.target is not None and ratio < self.target:
            target += ", **missed**"
        ours, theirs = self._figure(self.ours), self._figure(self.theirs)
        return table_row(self.job, ours, self.peer, theirs, f"{_three_digits(ratio)}x", target)

    def _figure(self, taken: float) -> str:
        return f"{_three_digits(self.items / taken)}/s" if self.items else f"{_three_digits(taken)} s"


def _three_digits(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.10g}"
