"""The metadata of Zarr groups and arrays, of version 3 or 2, read without the cost of importing zarr."""

from pathlib import Path
from typing import Any

from geoprep.runtime.json_files import read_json

HEADER_COPY = "id"  # the array that holds a copy, since xarray's to_zarr(mode="a") replaces a group's attributes


def read_node(folder: Path) -> dict[str, Any]:
    """A group's or an array's metadata with its `attributes`. Empty if the folder is neither."""
    if node := _optional(folder / "zarr.json"):
        return {"attributes": {}} | node
    if node := _optional(folder / ".zarray") or _optional(folder / ".zgroup"):
        return node | {"attributes": _optional(folder / ".zattrs")}
    return {}


def listed_members(folder: Path, group: dict[str, Any]) -> dict[str, Any]:
    """The metadata that a group has gathered of the arrays and groups below it. It may be out of date."""
    if group.get("zarr_format") == 2:
        files = _optional(folder / ".zmetadata").get("metadata", {})
        return {
            name.rpartition("/")[0]: node for name, node in files.items() if name.endswith(("/.zarray", "/.zgroup"))
        }
    return (group.get("consolidated_metadata") or {}).get("metadata", {})


def dimension_names(array: dict[str, Any]) -> list[str]:
    """Empty if it has none. In Zarr 2, xarray keeps them in an attribute."""
    return array.get("dimension_names") or array["attributes"].get("_ARRAY_DIMENSIONS") or []


def header_of(node: dict[str, Any]) -> dict[str, Any]:
    header = node.get("attributes", {}).get("geoprep")
    return header if isinstance(header, dict) and {"format", "kind"} <= header.keys() else {}


def header_in(folder: Path) -> dict[str, Any]:
    """The header of a store. Empty for anything else."""
    group = read_node(folder)
    return group and (header_of(group) or header_of(read_node(folder / HEADER_COPY)))


def _optional(file: Path) -> dict[str, Any]:
    content = read_json(file) if file.is_file() else {}
    return content if isinstance(content, dict) else {}
