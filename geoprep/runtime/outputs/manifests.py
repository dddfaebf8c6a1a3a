"""An output's own list of the files that geoprep wrote for it, and of what they were made from."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from geoprep.runtime.checksums import checksum, has_checksum
from geoprep.runtime.json_files import write_json

Kind = Literal["file", "store", "run", "demo", "folder"]
FOLDER_MANIFEST = ".geoprep"
STORE_MANIFEST = "id/.geoprep"  # zarr warns of an unknown file in a group, but not of one in an array
MAIN_FILES = {"store": "zarr.json", "run": "run.json", "folder": FOLDER_MANIFEST}  # each marks its folder as whole


@dataclass(frozen=True)
class Manifest:
    kind: Kind
    files: dict[str, str] = field(default_factory=dict)  # checksums by name
    inputs: list[str] = field(default_factory=list)  # of a store
    attributes: dict[str, list[str]] = field(default_factory=dict)  # of each array and group of a store

    @classmethod
    def of_files(cls, kind: Kind, folder: Path, names: Iterable[str]) -> Manifest:
        files = (name for name in names if not name.endswith("/") and name != FOLDER_MANIFEST)
        return cls(kind, {name: checksum(folder / name) for name in files})

    @classmethod
    def read(cls, path: Path) -> Manifest | None:
        """None if there is no such file, or it is not a manifest."""
        content = json_object(path).get("geoprep")
        if not isinstance(content, dict) or "kind" not in content:
            return None
        return cls(**{key: value for key, value in content.items() if key in cls.__dataclass_fields__})

    def write_for(self, output: Path) -> None:
        inside = output / (STORE_MANIFEST if self.kind == "store" else FOLDER_MANIFEST)
        path = manifest_beside(output) if self.kind == "file" else inside
        path.parent.mkdir(exist_ok=True)
        write_json(path, {"geoprep": asdict(self)})

    def matches(self, folder: Path, name: str) -> bool:
        """Whether a file is listed, and is still as geoprep wrote it."""
        return name in self.files and has_checksum(folder / name, self.files[name])


def manifest_beside(file: Path) -> Path:
    """Of an output that has side files."""
    return file.with_name(f"{file.name}.geoprep.json")


def json_object(path: Path) -> dict[str, Any]:
    """Empty unless the file holds one."""
    content = path.read_bytes() if path.is_file() else b""
    try:
        parsed = json.loads(content)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
