"""Time geoprep beside its peers, check that their outputs agree, and print the tables of docs/benchmarks.md."""

import argparse
import compileall
import multiprocessing
import os
import platform
import sys
import tempfile
from pathlib import Path

import geoprep
import geoprep_cli
import geoprep_models
from benchmarks.harness import HEADER, QUICK, run_job, seconds

# The jobs of the speed table, in its order. Each of the others prints a table of its own.
FILE_JOBS = ("patches", "layouts", "terrain", "warp", "tiles", "photos", "fisheye", "maps", "survey", "assessment")
DEVICE_JOBS = ("loader", "augment", "simclr_step", "unet", "segformer", "dense")  # on CUDA if it is there; no GDAL
SPEED = (*FILE_JOBS, *DEVICE_JOBS)
JOBS = (*SPEED, "memory", "commands")
INPUTS = Path(tempfile.gettempdir(), "geoprep-benchmarks")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=JOBS, metavar="JOB", help="any of %(choices)s; by default all")
    parser.add_argument("--inputs", type=Path, default=INPUTS, help="where generated inputs are kept (%(default)s)")
    parser.add_argument("--quick", action="store_true", help="only check that the jobs work, on tiny inputs")
    arguments = parser.parse_args()
    if arguments.quick:
        os.environ[QUICK] = "1"
    names = [name for name in JOBS if name in (arguments.jobs or JOBS)]
    arguments.inputs.mkdir(parents=True, exist_ok=True)
    for package in (geoprep, geoprep_cli, geoprep_models):  # as pip does on installing
        compileall.compile_dir(package.__path__[0], quiet=1)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True)
    if names[0] in SPEED:
        print(f"\n{HEADER}", flush=True)
    if failed := [name for name in names if not _succeeds(name, arguments.inputs.resolve())]:
        sys.exit(f"These failed: {' '.join(failed)}")


def _succeeds(name: str, inputs: Path) -> bool:
    """In a new process, so that no job inherits another's thread settings or allocator state."""
    process = multiprocessing.get_context("spawn").Process(target=run_job, args=(name, inputs))
    process.start()
    print(f"{name} took {seconds(process.join):.0f} s", file=sys.stderr)
    return process.exitcode == 0


if __name__ == "__main__":
    main()
