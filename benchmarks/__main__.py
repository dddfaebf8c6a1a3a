"""Time geoprep beside its peers, check that their outputs agree, and print a Markdown table."""

import argparse
import importlib
import pkgutil
import platform
import tempfile
from pathlib import Path

from benchmarks import jobs
from benchmarks.harness import HEADER
from geoprep.tasks import available_cores


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(jobs.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--work", type=Path, help="keep the generated inputs here between runs")
    arguments = parser.parse_args()
    print(f"{platform.machine()}, {available_cores()} cores, Python {platform.python_version()}\n\n{HEADER}")
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.jobs or names:
            for row in importlib.import_module(f"benchmarks.jobs.{name}").run(work):
                print(row, flush=True)


if __name__ == "__main__":
    main()
