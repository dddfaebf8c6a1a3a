import os
import signal
from unittest import mock

import pytest
from distributed import Future, LocalCluster

from tests.scaling import jobs


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


@pytest.mark.parametrize("job", [jobs.patches, jobs.tiles, jobs.images, jobs.align, jobs.terrain, jobs.predict])
def test_a_cluster_writes_the_same_bytes_also_when_a_worker_is_killed_part_way(job, inputs, cluster):
    job(inputs, workers=1)
    local, before = jobs.written(), cluster.scheduler.n_tasks
    job(inputs, scheduler=cluster.scheduler_address, overwrite=True)
    assert local and jobs.written() == local and cluster.scheduler.n_tasks > before

    cluster.wait_for_workers(2, timeout=60)
    result, victims = Future.result, [cluster.workers[0].pid]

    def killing(future):
        while victims:  # the first tasks have been handed out
            os.kill(victims.pop(), signal.SIGKILL)
        return result(future)

    with mock.patch.object(Future, "result", killing):
        job(inputs, scheduler=cluster.scheduler_address, overwrite=True)
    assert not victims and jobs.written() == local
