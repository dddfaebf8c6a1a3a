"""The parts of a run that can be read without torch."""

import csv
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from geoprep.results.metrics import Metrics
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.json_files import read_json
from geoprep.runtime.paths import as_path

RUN_FORMAT = 2
HISTORY_FILE = "logs/history.csv"
SAW_EVERYTHING, SAW_TRAINING = "all samples, without labels", "training samples"


@dataclass(frozen=True)
class StoreRecord:
    """How to find, and recognise, a store that a run learnt from."""

    path: str
    relative_path: str
    fingerprint: str
    samples_digest: str
    sources: list[str]
    samples: int
    synthetic: bool


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    """run.json."""

    format: int = RUN_FORMAT
    recipe: dict[str, Any]
    model: dict[str, Any]  # what the model is rebuilt from; in the file, its keys stand beside the others
    crs: str | None
    cell_size: tuple[float, float] | None
    store: StoreRecord
    other_stores: list[StoreRecord]
    target: StoreRecord | None
    split: dict[str, Any]
    saw: str
    labels: int
    taught: list[str]  # the outputs of which every fit had examples
    init: str | None
    seed: int
    versions: dict[str, str]
    options: dict[str, Any] = field(default_factory=dict)
    trained_controls: list[str] = field(default_factory=list)
    steps: int = 0
    seconds: float = 0
    device: str = "cpu"

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "model"} | self.model

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> RunFacts:
        own = {name: value for name, value in content.items() if name in cls.__dataclass_fields__}
        own["model"] = {name: value for name, value in content.items() if name not in own}
        own["store"], own["target"] = StoreRecord(**own["store"]), own["target"] and StoreRecord(**own["target"])
        own["other_stores"] = [StoreRecord(**store) for store in own["other_stores"]]
        return cls(**own)


def read_run(path: PathLike) -> RunFacts:
    if not (as_path(path) / "run.json").exists():
        raise GeoprepError(f"{path} is not a finished run. If its training was stopped, repeat it with --resume.")
    content = read_json(as_path(path) / "run.json")
    if content["format"] > RUN_FORMAT:
        raise GeoprepError(f"{path} has format {content['format']}, newer than {RUN_FORMAT}. Upgrade geoprep.")
    if content["format"] == 1:
        content["task"] = "tags" if content["tags"] else "masks" if content["segments"] else "classes"
    return RunFacts.from_json(content)


def read_metrics(path: PathLike) -> Metrics | None:
    metrics = read_json(as_path(path) / "metrics.json")
    return metrics if "test" in metrics else None


def run_summary(path: PathLike) -> dict[str, Any]:
    return {"type": "run", "path": display_name(path), **read_run(path).to_json(), "metrics": read_metrics(path)}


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
