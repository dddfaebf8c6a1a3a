"""Draft new columns for a store that exists, in its own version of Zarr."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.runtime.json_files import read_json
from geoprep.runtime.zarr_nodes import read_node
from geoprep.store.array_specs import SAMPLE
from geoprep.store.writer import write_column

type Column = tuple[np.ndarray, dict[str, Any]]  # values and attributes


def group_file(store: Path) -> str:
    """The file without which a store is none."""
    return ".zgroup" if read_node(store)["zarr_format"] == 2 else "zarr.json"


def draft_columns(store: Path, drafts: Path, columns: Mapping[str, Column | None]) -> None:
    """Write columns into `drafts`, with the group's files. None takes a column off the group's list."""
    group = read_node(store)
    version_2 = group["zarr_format"] == 2
    for name, column in columns.items():
        if column:
            (_write_version_2 if version_2 else write_column)(drafts / name, *column)
    if version_2:
        (drafts / ".zgroup").write_bytes((store / ".zgroup").read_bytes())
        if not (store / ".zmetadata").exists():
            return
    root_name = ".zmetadata" if version_2 else "zarr.json"
    root = read_json(store / root_name) if version_2 else group
    if gathered := root if version_2 else root.get("consolidated_metadata"):
        kept = {key: node for key, node in gathered["metadata"].items() if key.partition("/")[0] not in columns}
        files = sorted(drafts.glob("*/.z*" if version_2 else "*/zarr.json"))
        drafted = {file.relative_to(drafts).as_posix().removesuffix("/zarr.json"): read_json(file) for file in files}
        gathered["metadata"] = kept | drafted
    (drafts / root_name).write_text(json.dumps(root), encoding="utf-8")


def _write_version_2(path: Path, values: np.ndarray, attributes: dict[str, Any]) -> None:
    import zarr

    attributes = attributes | {"_ARRAY_DIMENSIONS": [SAMPLE]}
    zarr.create_array(path, data=values, zarr_format=2, fill_value=None, attributes=attributes)
