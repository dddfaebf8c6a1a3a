"""The parts of a run that can be read without torch."""

import csv
from pathlib import Path
from typing import Any

from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.json_files import read_json
from geoprep.runtime.paths import as_path

RUN_FORMAT = 1
HISTORY_FILE = "logs/history.csv"


def read_run(path: PathLike) -> dict[str, Any]:
    if not (as_path(path) / "run.json").exists():
        raise GeoprepError(f"{path} is not a finished run. If its training was stopped, repeat it with --resume.")
    facts = read_json(as_path(path) / "run.json")
    if facts["format"] > RUN_FORMAT:
        raise GeoprepError(f"{path} has format {facts['format']}, newer than {RUN_FORMAT}. Upgrade geoprep.")
    return facts


def read_metrics(path: PathLike) -> dict[str, Any] | None:
    metrics = read_json(as_path(path) / "metrics.json")
    return metrics if "test" in metrics else None


def run_summary(path: PathLike) -> dict[str, Any]:
    return {"type": "run", "path": display_name(path), **read_run(path), "metrics": read_metrics(path)}


def write_history(run: Path, rows: list[dict[str, float]]) -> None:
    path = run / HISTORY_FILE
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)


def read_history(run: PathLike) -> dict[str, list[tuple[float, float]]]:
    """Each logged figure as (step, value) pairs."""
    with (as_path(run) / HISTORY_FILE).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    names = [name for name in (rows[0] if rows else ()) if name not in ("step", "epoch", "learning_rate")]
    return {name: [(float(row["step"]), float(row[name])) for row in rows if row[name]] for name in names}
