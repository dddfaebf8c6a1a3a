"""Run an accuracy study and print its table as Markdown."""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from benchmarks import studies


def main() -> None:
    names = [
        module.name
        for module in pkgutil.iter_modules(studies.__path__)
        if module.name not in ("__main__", "trials", "reefs", "sites", "terrain_forest")
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=names)
    parser.add_argument("--work", type=Path, help="keep the stores and runs here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        importlib.import_module(f"benchmarks.studies.{arguments.study}").run(work)


if __name__ == "__main__":
    main()
