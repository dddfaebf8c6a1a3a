import os
import signal
from unittest import mock

import pytest
from distributed import LocalCluster

from geoprep.store.writer import StoreWriter
from tests.scaling import jobs


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


@pytest.mark.parametrize("job", [jobs.patches, jobs.tiles, jobs.images, jobs.align, jobs.terrain, jobs.predict])
def test_a_cluster_writes_the_same_bytes(job, inputs, cluster):
    job(inputs, workers=1)
    local, before = jobs.written(), cluster.scheduler.n_tasks
    job(inputs, scheduler=cluster.scheduler_address, overwrite=True)
    assert local and jobs.written() == local and cluster.scheduler.n_tasks > before


def test_also_when_a_worker_is_killed_part_way(inputs, cluster):
    jobs.patches(inputs)
    local, append, victims = jobs.written(), StoreWriter.append, [cluster.workers[0].pid]

    def killing(self, arrays):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)
        append(self, arrays)

    with mock.patch.object(StoreWriter, "append", killing):
        jobs.patches(inputs, scheduler=cluster.scheduler_address, overwrite=True)
    assert not victims and jobs.written() == local
