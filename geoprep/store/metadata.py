"""Zarr v3 metadata. Writing these few fields directly takes a hundredth of the time of going through zarr."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.runtime.json_files import read_json, write_json
from geoprep.store import chunks
from geoprep.store.array_specs import ArraySpec, spec_of
from geoprep.store.arrays import NativeArray

_CF_ENCODING = ("_FillValue", "missing_value", "scale_factor", "add_offset")


def write_array(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, rows: int, dimensions: list[str], fill: Any, attributes: Any
) -> None:
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        **_layout(shape, dtype, rows, dimensions),
        "fill_value": "NaN" if fill != fill else fill,
        "attributes": attributes or {},
    }
    write_json(path / "zarr.json", metadata, indent=None)


def _layout(shape: tuple[int, ...], dtype: np.dtype, rows: int, dimensions: list[str]) -> dict[str, Any]:
    text = dtype.kind == "T"
    serializer = (
        {"name": "vlen-utf8", "configuration": {}} if text else {"name": "bytes", "configuration": {"endian": "little"}}
    )
    return {
        "data_type": "string" if text else dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [rows, *shape[1:]]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "codecs": [serializer, *chunks.codecs(1 if text else dtype.itemsize)],
        "dimension_names": dimensions,
    }


def native_array(path: Path, node: dict[str, Any], spec: ArraySpec | None) -> NativeArray | None:
    """None unless the array is laid out just as `write_array` would have it."""
    if path.parent.name == "dropped":
        spec = spec_of("x" if path.name in ("x", "y") else "id")
    if spec is None or node["zarr_format"] != 3 or node["chunk_grid"]["name"] != "regular" or not node["shape"]:
        return None
    dtype = np.dtype(np.uint8 if path.name == "image" and node["data_type"] == "uint8" else spec.dtype)
    shape, rows = tuple(node["shape"]), node["chunk_grid"]["configuration"]["chunk_shape"][0]
    layout = _layout(shape, dtype, rows, list(spec.dimensions))
    if dtype.itemsize == 1 and node["codecs"][0] == {"name": "bytes"}:  # zarr leaves out the order of one byte
        layout["codecs"][0] = {"name": "bytes"}
    encoded = any(key in node["attributes"] for key in _CF_ENCODING)
    if encoded or any(node.get(key) != value for key, value in layout.items()):
        return None
    fill = np.nan if node["fill_value"] == "NaN" and dtype.kind == "f" else node["fill_value"]
    return NativeArray(path=path, shape=shape, dtype=dtype, rows=rows, fill=fill, attributes=node["attributes"])


def column_fill(dtype: np.dtype) -> Any:
    """For numbers, a value that no column holds, so that zarr has no cause to leave a chunk out of a copy."""
    return np.iinfo(dtype).min if dtype.kind == "i" else np.nan if dtype.kind == "f" else np.zeros(1, dtype).item()


def has_usable_fill(fill: Any, dtype: np.dtype) -> bool:
    """Whether samples could really hold an array's fill value."""
    return fill is not None and not (dtype.kind == "i" and fill == column_fill(dtype))


def gathered_by_geoprep(members: dict[str, Any]) -> bool:
    """Whether a group's record of its members is still geoprep's. zarr adds a field to each when it rewrites it."""
    return "id" in members and "storage_transformers" not in members["id"]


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
