"""Tasks on a Dask cluster. Workers read and compute; their results come back to the one process that writes."""

import functools
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
from distributed import Client

from geoprep.runtime.errors import GeoprepError

_CONNECT_SECONDS, _WAIT_FOR_WORKERS_SECONDS = 10, 3600


def _call(function: Callable[[Any], Any], task: Any) -> Any:
    return function(task)


class Cluster:
    def __init__(self, scheduler: Any) -> None:
        """`scheduler` is an address, or a Dask cluster object."""
        try:
            self._client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise GeoprepError(f"No Dask scheduler answers at {scheduler} ({error}). Check --scheduler.") from None
        self._client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS_SECONDS)

    @property
    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def submitter(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """The function travels once, as a task, so that Dask can make it again for a worker that replaces another."""
        shared = self._client.submit(pickle.loads, cloudpickle.dumps(function), pure=False)
        return functools.partial(self._client.submit, _call, shared, pure=False)

    def close(self) -> None:
        self._client.close()
