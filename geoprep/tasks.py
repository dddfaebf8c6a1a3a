"""Run tasks on threads, in order and with bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

from geoprep.errors import require_range

Task = TypeVar("Task")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers(ThreadPoolExecutor):
    """A thread pool that drops its waiting tasks when the job fails."""

    def __init__(self, count: int | None = None) -> None:
        self.count = min(available_cores(), 16) if count is None else count
        require_range("--workers", self.count, 1, 1024)
        super().__init__(self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown(cancel_futures=True)

    def in_order(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Like `map`, but only a few tasks run ahead of the consumer."""
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(self.submit(function, task))
            if len(running) > 2 * self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
