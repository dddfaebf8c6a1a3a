"""Zarr v3 metadata. Writing these few fields directly takes a hundredth of the time of going through zarr."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.runtime.json_files import read_json, write_json
from geoprep.store import chunks


def write_array(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, rows: int, dimensions: list[str], fill: Any, attributes: Any
) -> None:
    text = dtype.kind == "T"
    layout = (
        {"name": "vlen-utf8", "configuration": {}} if text else {"name": "bytes", "configuration": {"endian": "little"}}
    )
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "string" if text else dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [rows, *shape[1:]]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": "NaN" if fill != fill else fill,
        "codecs": [layout, *chunks.codecs(1 if text else dtype.itemsize)],
        "dimension_names": dimensions,
        "attributes": attributes or {},
    }
    write_json(path / "zarr.json", metadata, indent=None)


def write_group(path: Path, attributes: Mapping[str, Any]) -> None:
    """With the metadata of all its members gathered in it, where xarray looks first."""
    members = {}
    for file in sorted(path.glob("*/zarr.json")):
        member = members[file.parent.name] = read_json(file)
        inner = member.get("consolidated_metadata", {}).get("metadata", {})
        members |= {f"{file.parent.name}/{name}": content for name, content in inner.items()}
        member |= {"consolidated_metadata": _gathered({})} if inner else {}
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_json(path / "zarr.json", group | {"consolidated_metadata": _gathered(members)}, indent=None)


def _gathered(members: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "inline", "must_understand": False, "metadata": members}
