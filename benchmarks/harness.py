"""Clocks, memory gauges and table rows."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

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


def time_and_memory(job: str, *words: object, most_bytes: float) -> str:
    """A row with a command's time and peak resident memory."""
    start = time.perf_counter()
    peak = int(
        subprocess.run([sys.executable, "-c", _GAUGE, *map(str, words)], check=True, stdout=subprocess.PIPE).stdout
    )
    target = f"under {most_bytes / 1e9:g} GB" + ("" if peak < most_bytes else ", **missed**")
    return f"| {job} | {time.perf_counter() - start:.3g} s, {peak / 1e9:.2f} GB | | | | {target} |"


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
