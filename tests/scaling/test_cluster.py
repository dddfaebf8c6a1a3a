import os
import signal
import time
from unittest import mock

import pytest
from distributed import Client, Future, LocalCluster

from tests.scaling import jobs


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


def running_workers(cluster):
    """The ids of both worker processes, once the one that an earlier test killed has been replaced."""
    deadline = time.monotonic() + 120
    with Client(cluster.scheduler_address, set_as_default=False) as client:
        while len(answers := list(client.run(os.getpid, on_error="ignore").values())) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.1)
    return answers


@pytest.mark.parametrize("job", [jobs.patches, jobs.tiles, jobs.images, jobs.align, jobs.terrain, jobs.predict])
def test_a_cluster_writes_the_same_bytes_also_when_a_worker_is_killed_part_way(job, inputs, cluster):
    job(inputs, workers=1)
    local, before = jobs.written(), cluster.scheduler.n_tasks
    job(inputs, scheduler=cluster.scheduler_address, overwrite=True)
    assert local and jobs.written() == local and cluster.scheduler.n_tasks > before

    result, victims = Future.result, [running_workers(cluster)[0]]

    def killing(future):
        while victims:  # the first tasks have been handed out
            os.kill(victims.pop(), signal.SIGKILL)
        return result(future)

    with mock.patch.object(Future, "result", killing):
        job(inputs, scheduler=cluster.scheduler_address, overwrite=True)
    assert not victims and jobs.written() == local
