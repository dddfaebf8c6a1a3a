"""Time geoprep beside its peers, check that their outputs agree, and print a Markdown table."""

import argparse
import compileall
import importlib
import pkgutil
import platform
import tempfile
from pathlib import Path

import geoprep
import geoprep_cli
import geoprep_models
from benchmarks import jobs
from benchmarks.harness import HEADER
from geoprep.runtime.workers import available_cores


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(jobs.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--work", type=Path, help="keep the generated inputs here between runs")
    arguments = parser.parse_args()
    for package in (geoprep, geoprep_cli, geoprep_models):  # as pip does on installing
        compileall.compile_dir(package.__path__[0], quiet=1)
    print(f"{platform.machine()}, {available_cores()} cores, Python {platform.python_version()}\n\n{HEADER}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.jobs or names:
            for row in importlib.import_module(f"benchmarks.jobs.{name}").run(work):
                print(row, flush=True)


if __name__ == "__main__":
    main()
