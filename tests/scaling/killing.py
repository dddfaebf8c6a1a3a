"""Run a job again and again, each time in a fork that is killed at a random moment and then resumed.

Usage: python -m tests.scaling.killing INPUTS JOB KILLS. It is a program of its own so that it forks before any thread.
"""

import os
import random
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import sklearn.ensemble
import sklearn.linear_model  # noqa: F401
import torch._dynamo  # noqa: F401

import geoprep_models.api.predict
import geoprep_models.api.train  # noqa: F401  (loaded once, before the forks)
from geoprep.runtime import journal
from geoprep_models.inference.sliding import Slider
from geoprep_models.training import loop, records
from tests import scoring
from tests.scaling import jobs


def forked(job, folder, seconds=None, **options):
    """Whether the job was killed before it finished."""
    child = os.fork()
    if not child:
        try:
            job(folder, overwrite=True, **options)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status <= 0, "the job failed"
    return status < 0


def main(folder, job, kills):
    journal._SECONDS_BETWEEN_SAVES = loop._CHECKPOINT_SECONDS = 0.02
    Slider.block = 64
    scoring.use(scoring.LIGHT)
    records.write_report = lambda *subjects, **options: None
    forked(job, folder)
    start = time.monotonic()
    forked(job, folder)
    whole, seconds, dice, killed, resumed = jobs.written(), time.monotonic() - start, random.Random(0), 0, 0
    while killed < kills or not resumed:
        assert killed < kills + 20, "no kill left any saved work to resume from"
        if job is jobs.train:  # --resume would go on from the finished run
            shutil.rmtree("out")
        earlier = jobs.written()
        for resume, longest in ((False, seconds), (True, seconds / 2)):
            killed += forked(job, folder, dice.uniform(0.1, 1) * longest, resume=resume)
            assert jobs.written() in (earlier, whole), "an output was lost, or is incomplete"
        resumed += any(path.suffix in (".npz", ".safetensors") for path in Path().glob(".*.partial/**/*"))
        forked(job, folder, resume=True)
        assert jobs.written() == whole and not list(Path().glob(".*"))
    print(f"{killed} kills, {resumed} resumed from saved work")


if __name__ == "__main__":
    main(Path(sys.argv[1]), getattr(jobs, sys.argv[2]), int(sys.argv[3]))
