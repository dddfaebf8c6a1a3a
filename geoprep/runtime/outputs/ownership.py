"""What lies where an output will go: the files that may be replaced, those to keep, or a reason to refuse."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.outputs import signatures
from geoprep.runtime.outputs.disk import is_taken, names_in
from geoprep.runtime.outputs.gdal_sidecars import sidecar_names
from geoprep.runtime.outputs.geopackages import require_closed
from geoprep.runtime.outputs.manifests import FOLDER_MANIFEST, STORE_MANIFEST, Kind, Manifest, manifest_beside
from geoprep.runtime.outputs.stores import StoreParts, nodes_in
from geoprep.runtime.zarr_nodes import header_in

_COPYING_SECONDS = 60  # by which the times of a copied folder's files may differ


@dataclass(frozen=True)
class Existing:
    """Names within a folder output, or beside a file."""

    own: list[str] = field(default_factory=list)
    foreign: list[str] = field(default_factory=list)  # inside a folder; they stay
    sidecars: list[str] = field(default_factory=list)  # what other programs keep beside geoprep's rasters
    store: StoreParts | None = None


def folder_kind(folder: Path) -> Kind | None:
    if header_in(folder):
        return "store"
    if manifest := Manifest.read(folder / FOLDER_MANIFEST) or Manifest.read(folder / STORE_MANIFEST):
        return manifest.kind
    if signatures.is_run(folder):
        return "run"
    if signatures.holds_notice(folder / FOLDER_MANIFEST, signatures.FOLDER_NOTICE):
        return "folder"
    return "demo" if signatures.is_demo(folder) else None


def existing_in(folder: Path, kind: Kind, coming: Collection[str]) -> Existing:
    """The contents of a folder of this kind, provided that the `coming` files can lie beside users' files."""
    if kind == "demo":  # written in place
        return Existing()
    names = names_in(folder)
    parts = StoreParts.of(folder, nodes_in(names)) if kind == "store" else None
    own = set(filter(parts.owns, names) if parts else own_files(folder, kind, names, coming))
    foreign = [name for name in names if name not in own]
    if parts:
        parts.refuse_added_columns(foreign)
    refuse_changed(folder, _in_the_way(foreign, [*coming, STORE_MANIFEST if parts else FOLDER_MANIFEST]))
    return Existing(sorted(own), foreign, store=parts)


def own_files(folder: Path, kind: Kind, names: Sequence[str], coming: Collection[str] = ()) -> list[str]:
    """Of the files in a run or a folder of images, those that geoprep wrote. If one was edited, that is an error."""
    if manifest := Manifest.read(folder / FOLDER_MANIFEST):
        own = [name for name in names if name in manifest.files]
        # Nobody edits tensors by hand, and --overwrite must be able to mend damaged ones.
        edited = [name for name in own if not name.endswith(".safetensors") and not manifest.matches(folder, name)]
    elif kind == "run":
        own = [name for name in names if signatures.RUN_FILES.fullmatch(name)]
        edited = [name for name in own if name.endswith(".html") and not signatures.has_signature(folder / name)]
    else:  # the marker of a folder of images was written after them, and shows no more than that
        own, finished = sorted(set(names).intersection(coming)), (folder / FOLDER_MANIFEST).stat().st_mtime
        edited = [name for name in own if (folder / name).stat().st_mtime > finished + _COPYING_SECONDS]
    refuse_changed(folder, edited)
    return [*own, FOLDER_MANIFEST] if manifest or kind == "folder" else own


def _in_the_way(foreign: Sequence[str], coming: Sequence[str]) -> list[str]:
    """Letter case is ignored, as many disks ignore it."""
    if not foreign:
        return []
    files = {name.casefold() for name in coming if not name.endswith("/")}
    folders = {folder for name in coming for folder in _folders_above(name)}
    taken = files | folders
    return [name for name in foreign if name.casefold() in taken or not files.isdisjoint(_folders_above(name))]


def _folders_above(name: str) -> list[str]:
    return [name[:end].casefold() for end, letter in enumerate(name) if letter == "/"]


def refuse_changed(folder: Path, names: Sequence[str]) -> None:
    if names:
        raise GeoprepError(
            f"This would replace {listing((folder / name for name in names), 5)}, which geoprep did not write for this "
            "output, or which has been changed since. Move it away or delete it, or choose another output."
        )


def existing_beside(final: Path, companions: Collection[str]) -> Existing:
    """The files that a new one at `final` replaces. Side files that an earlier output had and this one lacks go too."""
    folder, own = final.parent, [final.name] if is_taken(final) else []
    if companions:
        own += _own_side_files(final)
        coming = dict.fromkeys([*companions, manifest_beside(final).name])
        refuse_changed(folder, [name for name in coming if name not in own and is_taken(folder / name)])
    names = list(dict.fromkeys([final.name, *companions, *own]))
    for name in names:
        if name.lower().endswith(".gpkg"):
            require_closed(folder / name)
    sidecars = [sidecar for name in names for sidecar in sidecar_names(name) if sidecar not in own]
    return Existing(own, sidecars=[sidecar for sidecar in sidecars if is_taken(folder / sidecar)])


def _own_side_files(main: Path) -> list[str]:
    manifest = Manifest.read(manifest_beside(main))
    if manifest is None:
        return signatures.signed_side_files(main)
    names = (name for name in manifest.files if name != main.name and Path(name).name == name)
    return [manifest_beside(main).name, *(name for name in names if manifest.matches(main.parent, name))]
