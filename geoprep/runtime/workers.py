"""Run tasks on threads or on a cluster, in order and with bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

from geoprep.runtime.errors import require_range


def available_cores() -> int:
    return os.process_cpu_count() or 1


class Workers(ThreadPoolExecutor):
    """A thread pool that drops its waiting tasks when the job fails."""

    def __init__(self, count: int | None = None, scheduler: Any = None) -> None:
        self.count = min(available_cores(), 16) if count is None else count
        require_range("--workers", self.count, 1, 1024)
        super().__init__(self.count)
        self._cluster = None
        if scheduler is not None:
            from geoprep.runtime.cluster import Cluster

            self._cluster = Cluster(scheduler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.shutdown(cancel_futures=True)
        if self._cluster:
            self._cluster.close()

    def in_order[Task, Result](self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        """Like `map`, but only a few tasks run ahead of the consumer. These are the tasks that go to a cluster."""
        submit = self._cluster.submitter(function) if self._cluster else lambda task: self.submit(function, task)
        ahead = 2 * max(self.count, self._cluster.threads if self._cluster else 0)
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(submit(task))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
