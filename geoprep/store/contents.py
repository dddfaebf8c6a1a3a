"""What a store holds, from one reading of its metadata. xarray or zarr may have changed it since it was written."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from geoprep.labels.legend import IGNORED_PIXEL, UNLABELLED
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.paths import is_web_url
from geoprep.runtime.zarr_nodes import HEADER_COPY, dimension_names, header_of, listed_members, read_node
from geoprep.store import metadata
from geoprep.store.array_specs import NAMES_FIELDS, SPLIT_ARRAYS, ArraySpec, required_spec, spec_of
from geoprep.store.arrays import AbsentColumn, NativeArray, StoredArray
from geoprep.store.schema import FORMAT, SPLIT_CODES, Dropped, Header, PatchShape

_DROPPED = [f"dropped/{name}" for name in Dropped.__dataclass_fields__]
_COMPANIONS = {"has_photo": "photo", "fold": "split"}  # each means nothing without the other array
_SHARED_FACTS = ("crs", "cell_size", "bands", "height_unit", "classes", *NAMES_FIELDS.values())
_RESAMPLED_NOTE = "This is a copy made outside geoprep, so it has no record of dropped rows or notes on its samples."


@dataclass(frozen=True)
class Contents:
    header: Header
    recorded_fingerprint: str
    arrays: dict[str, StoredArray]  # geoprep's own
    added: dict[str, StoredArray]  # by users
    dropped: list[StoredArray]  # id, x, y and reason; or none
    edited: bool  # whether zarr has written to the group, as xarray always does

    @classmethod
    def read(cls, path: Path) -> Self:
        group = read_node(path)
        listed = listed_members(path, group)
        nodes = _member_nodes(path, listed) if group else {}
        recorded = _recorded_header(path, group, nodes)
        for name in listed:
            if not nodes.get(name, True) and name not in SPLIT_ARRAYS:
                raise GeoprepError(f"{path} is incomplete: {name!r} is missing. Copy it again, or rebuild it.")
        header = Header.from_json(recorded)
        specs = {name: _spec_for(name, node, header) for name, node in nodes.items() if "shape" in node}
        found = {  # without users' scalars
            name: _array(path / name, nodes[name], spec) for name, spec in specs.items() if spec or nodes[name]["shape"]
        }
        dropped = [found.pop(name) for name in _DROPPED if name in found]
        added = {name: replace(array, may_be_blank=True) for name, array in found.items() if not specs[name]}
        arrays = {
            name: array for name, array in found.items() if specs[name] and specs.get(_COMPANIONS.get(name, name))
        }
        count = _sample_count(path, arrays)
        _require_usable(path, header, arrays)
        native = all(isinstance(array, NativeArray) for array in arrays.values())
        edited = not (native and metadata.gathered_by_geoprep(listed))
        arrays = _with_rules(header, arrays, edited) | _absent_columns(path, header, arrays, added, count)
        if edited:
            header = _brought_up_to_date(header, arrays)
        if not dropped or count != recorded.get("samples", count):
            header = replace(header, notes=[_RESAMPLED_NOTE], dropped={})
            dropped = []
        dropped = [replace(array, may_be_blank=edited) for array in dropped]
        return cls(header, recorded.get("fingerprint", ""), arrays, added, dropped, edited)


def _member_nodes(path: Path, listed: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each one's own metadata, since zarr does not update what the group has gathered."""
    present = [] if is_web_url(path) else [member.name for member in path.iterdir() if member.is_dir()]
    names = {name for name in (*listed, *present) if "/" not in name and not name.startswith(".")}
    return {name: read_node(path / name) for name in sorted(names.union(_DROPPED if "dropped" in names else []))}


def _recorded_header(path: Path, group: dict[str, Any], nodes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    copy = header_of(nodes.get(HEADER_COPY, {}))
    recorded = header_of(group) or copy
    if recorded.get("format", FORMAT) > FORMAT:
        raise GeoprepError(f"{path} has format {recorded['format']}, newer than {FORMAT}. Upgrade geoprep.")
    if recorded.get("complete"):
        _require_alike(path, copy or recorded, recorded)
        return recorded
    if not group and not path.exists():
        raise GeoprepError(f"{path} does not exist. Check the path.")
    if not recorded and {"label", "group"} <= nodes.keys():
        raise GeoprepError(
            f'{path} has lost its attribute `geoprep`, as happens with drop_attrs() or to_zarr(mode="a") in xarray. '
            "Copy the attribute back from the original store, or make the store again."
        )
    raise GeoprepError(f"{path} is not a geoprep store, or is incomplete. Make it again.")


def _require_alike(path: Path, first: dict[str, Any], second: dict[str, Any]) -> None:
    """After to_zarr(append_dim=...), the group has the second store's header, and the copy is still the first's."""
    if first.get("fingerprint") == second.get("fingerprint"):
        return
    if different := [fact for fact in _SHARED_FACTS if first.get(fact) != second.get(fact)]:
        raise GeoprepError(
            f"{path} joins stores that differ in their {listing(different)}, so its values have no one meaning. "
            "Make it again, and add the further samples with --append."
        )


def _spec_for(name: str, node: dict[str, Any], header: Header) -> ArraySpec | None:
    """None for a user's array, even one with a name of geoprep's, such as a column `photo` of file names."""
    spec = spec_of(name)
    if name in ("x", "y"):
        return spec if header.cell_size else None
    is_central = PatchShape.parse(name) or (name in ("image", "mask") and header.kind != "patches")
    if spec is None or is_central or len(spec.dimensions) == 1:
        return spec
    named = dimension_names(node)
    fits = spec.dimensions[-1] in named if named else len(node["shape"]) == len(spec.dimensions)
    return spec if fits else None


def _array(path: Path, node: dict[str, Any], spec: ArraySpec | None) -> StoredArray:
    if native := metadata.native_array(path, node, spec):
        return native
    from geoprep.store.zarr_arrays import ZarrArray  # importing zarr takes longer than most reads

    return ZarrArray.at(path, node, spec)


def _sample_count(path: Path, arrays: dict[str, StoredArray]) -> int:
    counts = {array.shape[0] for array in arrays.values()}
    if len(counts) > 1:
        lengths = listing(f"{name} {array.shape[0]:,}" for name, array in arrays.items())
        raise GeoprepError(f"The arrays of {path} differ in their number of samples: {lengths}. Make them equal.")
    if not any(counts):
        raise GeoprepError(f"{path} holds no samples.")
    return counts.pop()


def _require_usable(path: Path, header: Header, arrays: dict[str, StoredArray]) -> None:
    """Refuse a copy whose header no longer describes its pixels, or that could not be split soundly."""
    needed = ["x", "y"] if header.cell_size else []
    for name in [*needed, "has_photo"] if "photo" in arrays else needed:
        if name not in arrays:
            raise GeoprepError(f"{path} has no array {name!r}, which geoprep needs. Keep it when you copy a store.")
    for name, array in arrays.items():
        expected = _sample_shape(header, name, array.shape[1:], arrays)
        if array.shape[1:] != expected:
            raise GeoprepError(
                f"A sample of {path / name} has the shape {array.shape[1:]}, and the store's header describes "
                f"{expected}. Select only along `sample`; for other bands, sizes or tags, make the store again."
            )


def _sample_shape(header: Header, name: str, found: tuple[int, ...], arrays: dict[str, StoredArray]) -> tuple[int, ...]:
    if patch := PatchShape.parse(name):
        return len(header.bands), patch.size, patch.size
    if name == "image":
        sides = (header.footprint, header.footprint) if header.kind == "tiles" else found[1:]
        return len(header.bands) or found[0], *sides
    if name in ("mask", "rover") and "image" in arrays:
        return arrays["image"].shape[2:]
    names = required_spec(name).entry_names(header)
    return found if names is None else (len(names),)


def _with_rules(header: Header, arrays: dict[str, StoredArray], edited: bool) -> dict[str, StoredArray]:
    """Each array with the codes that it may hold, and with where zarr may rightly have left a chunk out."""
    codes = {"label": [UNLABELLED, *header.classes.values], "split": list(SPLIT_CODES.values())}
    if edited:
        codes["mask"] = [*header.classes.values, IGNORED_PIXEL]
        arrays = {
            name: replace(array, may_be_blank=_may_be_blank(header, name, array)) for name, array in arrays.items()
        }
        if "photo" in arrays and not arrays["photo"].may_be_blank:
            arrays["photo"] = replace(arrays["photo"], may_be_blank=~arrays["has_photo"].read())
    return {name: replace(array, codes=codes.get(name)) for name, array in arrays.items()}


def _may_be_blank(header: Header, name: str, array: StoredArray) -> bool:
    if name in ("id", "x", "y") or not metadata.has_usable_fill(array.fill, array.dtype):
        return False
    if "band" in required_spec(name).dimensions:
        return header.options.get("min_valid") == 0
    return name != "photo"


def _absent_columns(
    path: Path, header: Header, arrays: dict[str, StoredArray], added: dict[str, StoredArray], count: int
) -> dict[str, StoredArray]:
    """Without ids, samples go by xarray's index or by their place. Any other column is unknown throughout."""
    columns: dict[str, StoredArray] = {}
    for name in ("id", "label", "group", "row") if header.kind == "patches" else ("id", "label", "group"):
        if name not in arrays and (spec := spec_of(name)):
            if name == "id":
                values = added["sample"].read() if "sample" in added else np.arange(count)
            else:
                values = np.full(count, spec.unknown)
            shape, dtype = (count,), np.dtype(spec.dtype)
            columns[name] = AbsentColumn(path=path / name, shape=shape, dtype=dtype, rows=count, values=values)
    return columns


def _brought_up_to_date(header: Header, arrays: dict[str, StoredArray]) -> Header:
    spans = [shape.span for shape in map(PatchShape.parse, arrays) if shape]
    unnamed: dict[str, Any] = {field: [] for name, field in NAMES_FIELDS.items() if name not in arrays}
    return replace(header, footprint=max(spans, default=header.footprint), fingerprint="", **unnamed)
