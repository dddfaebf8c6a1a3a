"""The parts of a run that can be read without torch."""

import csv
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from geoprep.results.metrics import Metrics
from geoprep.runtime.arguments import PathLike, display_name
from geoprep.runtime.checksums import checksum, has_checksum
from geoprep.runtime.command_lines import command_line
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.json_files import read_json
from geoprep.runtime.outputs.recovery import recover
from geoprep.runtime.paths import as_path, fetched, is_url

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
    checksums: dict[str, str] = field(default_factory=dict)  # of its files of tensors; format 1 has none

    def commands(self, path: str) -> list[str]:
        """Those that split its store and trained it."""
        used = ("by", "folds") if self.split.get("folds") else ("by", "test", "validation")
        split = {name: self.split[name] for name in (*used, "buffer", "seed") if self.split.get(name) is not None}
        trained = self.options or {"recipe": self.recipe["name"], "store": self.store.path}
        return [
            command_line("split", {"store": self.store.path} | split),
            command_line("train", trained | {"out": path}),
        ]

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
    recover(path)
    if not (as_path(path) / "run.json").exists():
        raise GeoprepError(f"{path} is not a finished run. If its training was stopped, repeat it with --resume.")
    content = read_json(as_path(path) / "run.json")
    if content["format"] > RUN_FORMAT:
        raise GeoprepError(f"{path} has format {content['format']}, newer than {RUN_FORMAT}. Upgrade geoprep.")
    if content["format"] == 1:
        content["task"] = "tags" if content["tags"] else "masks" if content["segments"] else "classes"
    return RunFacts.from_json(content)


def tensor_checksums(run: Path) -> dict[str, str]:
    return {file.relative_to(run).as_posix(): checksum(file) for file in sorted(run.rglob("*.safetensors"))}


def require_intact(run: Path, facts: RunFacts, names: Iterable[str]) -> None:
    """Damaged tensors would still load, and give wrong answers."""
    for name in names:
        if name in facts.checksums and not has_checksum(run / name, facts.checksums[name]):
            fault = "is damaged: its checksum differs" if (run / name).exists() else "is missing"
            raise GeoprepError(f"{run / name} {fault}. Restore it from a copy, or train again.")


def check_run(path: PathLike) -> None:
    """Read every file of tensors against its checksum. Checkpoints may have been deleted to save room."""
    run, facts = as_path(path), read_run(path)
    if not facts.checksums:
        raise GeoprepError(f"{path} was saved without checksums, so it cannot be checked.")
    with tempfile.TemporaryDirectory() as folder:
        run = fetched(run, Path(folder)) if is_url(run) else run
        require_intact(run, facts, (name for name in facts.checksums if "/" not in name or (run / name).exists()))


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
