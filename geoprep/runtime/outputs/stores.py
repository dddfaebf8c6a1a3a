"""Which parts of a store are geoprep's, and how the attributes that users added come along to its successor."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.json_files import read_json, write_json
from geoprep.runtime.outputs.disk import names_in, sync
from geoprep.runtime.outputs.manifests import STORE_MANIFEST, Manifest, json_object
from geoprep.runtime.zarr_nodes import header_in, read_node

SPLIT_ARRAYS = ("fold", "split")
_NODE_FILE = re.compile(r"(?:(?P<node>.+?)/)??(?:zarr\.json|c(?:[./]\d+)+)")
_SPLIT_FILE = re.compile(r"zarr\.json|\.zarray|\.zattrs|(?:c[./])?\d+")  # in either version of Zarr
# A store of format 1 has no manifest, nor has a copy by xarray. In these, geoprep's parts go by their names.
_NODES_BY_KIND = {
    "patches": r"x|y|row|patch_\d+(x\d+)?|photo|has_photo",
    "tiles": r"x|y|image|mask",
    "images": r"image|mask|rover|tags|own_test",
}
_EVERY_STORE_NODES = r"id|label|group|dropped(/(id|x|y|reason))?"
_USUAL_ATTRIBUTES = {
    r"label|mask|split": ["flag_values", "flag_meanings"],
    r"label|mask|tags": ["comment"],
    r"tags|values": ["names"],
    r"patch_.*|image": ["bands"],
}
_SPLIT_WORKSPACE = ".zarr.json.partial/"  # may be left by a killed `split`
# With these xarray says how values are encoded, which is not true of new ones.
_ENCODING_ATTRIBUTES = (
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "dtype",
    "coordinates",
    "_ARRAY_DIMENSIONS",
)


@dataclass(frozen=True)
class StoreParts:
    """geoprep's arrays and groups in a store, each with the names of its own attributes. The root's name is ""."""

    folder: Path
    nodes: dict[str, list[str]]

    @classmethod
    def of(cls, folder: Path, present: Sequence[str]) -> StoreParts:
        """`present` are the names of all its arrays and groups."""
        if not (folder / "zarr.json").exists():
            raise GeoprepError(
                f"{folder} is in version 2 of Zarr, so geoprep did not write it and never replaces it. "
                "Choose another output; or, to append, save it with zarr_format=3."
            )
        if manifest := Manifest.read(folder / STORE_MANIFEST):
            nodes = dict(manifest.attributes)
        else:
            pattern = _usual_nodes(header_in(folder))
            nodes = {name: _usual_attributes(name) for name in ("", *present) if re.fullmatch(pattern, name)}
        return cls(folder, nodes | {name: _usual_attributes(name) for name in own_split_arrays(folder)})

    def owns(self, name: str) -> bool:
        return name == STORE_MANIFEST or name.startswith(_SPLIT_WORKSPACE) or node_of(name) in self.nodes

    def refuse_added_columns(self, foreign: Sequence[str]) -> None:
        """An array with a value for each sample would be wrong for other samples, and would stop xarray."""
        tops = {name.partition("/")[0] for name in foreign if name.partition("/")[0] not in self.nodes}
        tops |= {name for name in foreign if name in self.nodes}  # a link to an array elsewhere
        dimensions = {top: json_object(self.folder / top / "zarr.json").get("dimension_names") or [] for top in tops}
        added = sorted(top for top in tops if "sample" in dimensions[top])
        if added:
            raise GeoprepError(
                f"{self.folder} holds arrays that geoprep did not write ({listing(added)}), and their values would not "
                "fit the new samples. Move those folders out of the store, or choose another output."
            )

    def carry_attributes(self, draft: Path, foreign: Sequence[str]) -> None:
        """Add users' attributes to a draft. Those of an array that it lacks go to the root, as "ARRAY:NAME"."""
        root = read_json(draft / "zarr.json")
        members = (root.get("consolidated_metadata") or {}).get("metadata", {})
        for node, own in self.nodes.items():
            added = added_attributes(self.folder / node, own)
            if added and node and (draft / node / "zarr.json").exists():
                metadata = read_json(draft / node / "zarr.json")
                metadata["attributes"] = added | metadata["attributes"]
                _write_metadata(draft / node, metadata)
                members.get(node, {})["attributes"] = metadata["attributes"]
            else:
                renamed = {f"{node}:{key}" if node else key: value for key, value in added.items()}
                root["attributes"] = renamed | root["attributes"]
        for node in nodes_in(foreign):
            if metadata := json_object(self.folder / node / "zarr.json"):
                members[node] = {key: value for key, value in metadata.items() if key != "consolidated_metadata"}
        _write_metadata(draft, root)


def added_attributes(node: Path, own: Collection[str]) -> dict[str, Any]:
    """Those that users gave an array or a group."""
    known = ("geoprep", *own, *_ENCODING_ATTRIBUTES)
    return {key: value for key, value in read_node(node).get("attributes", {}).items() if key not in known}


def own_split_arrays(store: Path) -> list[str]:
    """`split` writes these after the manifest, and marks them itself. In format 1, `split` speaks for `fold` too."""
    marks = {name: read_node(store / name).get("attributes", {}).get("geoprep") for name in SPLIT_ARRAYS}
    if isinstance(marks["split"], dict) and marks["split"].get("fold_digest"):
        return list(SPLIT_ARRAYS)
    return [name for name, mark in marks.items() if isinstance(mark, dict)]


def split_files(store: Path) -> list[str]:
    """The files that a new split replaces."""
    own, files = own_split_arrays(store), []
    for array in SPLIT_ARRAYS:
        names = [name for name in names_in(store / array) if _SPLIT_FILE.fullmatch(name)]
        if names and array not in own:
            raise GeoprepError(
                f"{store} has an array {array!r} that geoprep did not write, and a new split would replace it. "
                f"Move {store / array} out of the store, or split a copy without it."
            )
        files += [f"{array}/{name}" for name in names]
    return files


def node_of(name: str) -> str | None:
    """The array or group whose metadata or chunk a file is.

    >>> [node_of(name) for name in ("zarr.json", "dropped/id/c.0", "photo/c/3/0/0/0", "photo/notes.txt", "c.1")]
    ['', 'dropped/id', 'photo', None, None]
    """
    match = _NODE_FILE.fullmatch(name)
    return "" if name == "zarr.json" else match and match["node"]


def nodes_in(names: Sequence[str]) -> list[str]:
    return [name.removesuffix("/zarr.json") for name in names if name.endswith("/zarr.json")]


def write_store_manifest(draft: Path, names: Sequence[str], inputs: list[str]) -> None:
    nodes = (node for node in ("", *nodes_in(names)) if node not in SPLIT_ARRAYS)
    attributes = {node: list(json_object(draft / node / "zarr.json").get("attributes", {})) for node in nodes}
    Manifest("store", inputs=inputs, attributes=attributes).write_for(draft)


def _usual_nodes(header: dict[str, Any]) -> str:
    """A pattern, which the root's name fits too."""
    named_in_header = [name for name in ("values", "context") if header.get(name)]
    return "|".join(["", _EVERY_STORE_NODES, _NODES_BY_KIND.get(header.get("kind", ""), ""), *named_in_header])


def _usual_attributes(node: str) -> list[str]:
    return [key for nodes, keys in _USUAL_ATTRIBUTES.items() if re.fullmatch(nodes, node) for key in keys]


def _write_metadata(node: Path, metadata: dict[str, Any]) -> None:
    write_json(node / "zarr.json", metadata, indent=None, allow_nan=True)  # as zarr does, for attributes
    sync([node / "zarr.json"])
