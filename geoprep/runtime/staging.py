"""Outputs appear whole or not at all, and replace only what geoprep can show that it wrote."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.outputs import disk
from geoprep.runtime.outputs.gdal_sidecars import holds_only_class_names, is_derived, retired_name, sidecar_names
from geoprep.runtime.outputs.geopackages import layers_of, require_only_layers
from geoprep.runtime.outputs.inputs import recorded, refuse_inputs
from geoprep.runtime.outputs.manifests import FOLDER_MANIFEST, MAIN_FILES, Kind, Manifest
from geoprep.runtime.outputs.ownership import Existing, existing_beside, existing_in, folder_kind
from geoprep.runtime.outputs.recovery import recover
from geoprep.runtime.outputs.stores import write_store_manifest
from geoprep.runtime.outputs.swapping import finish_or_undo, swap_files, swap_folder
from geoprep.runtime.outputs.uploading import finish_or_undo_upload, upload
from geoprep.runtime.outputs.workspace import Workspace, journal_path
from geoprep.runtime.outputs.workspace import scratch_folder as scratch_folder
from geoprep.runtime.paths import as_path, is_url, is_web_url, leased, reaching
from geoprep.runtime.progress import log


@dataclass(frozen=True)
class Output:
    """Where a command writes, and what it may and may not replace there."""

    path: PathLike
    overwrite: bool = False
    inputs: Sequence[object] = ()
    resume: bool = False  # keep the work of a stopped job that left a journal

    def reading(self, files: Iterable[object]) -> Output:
        """With further inputs, such as the files found in a folder."""
        return replace(self, inputs=[*self.inputs, *files])

    def beside(self, suffixes: Iterable[str]) -> list[Path]:
        """Files of the same name with other endings. Those of a link lie beside its target."""
        main = self.final if not is_url(self.path) and Path(self.path).is_symlink() else as_path(self.path)
        return [main.with_suffix(suffix) for suffix in suffixes]

    @property
    def final(self) -> Path:
        """The place itself, through any links."""
        if is_web_url(self.path):
            raise GeoprepError(f"{self.path} cannot be written to. Give a path, or an s3:// or gs:// URL.")
        return as_path(self.path).resolve()


def kind_of(path: PathLike) -> Kind | None:
    """What geoprep would have written at this path, or None for any other folder."""
    path = as_path(path)
    if is_web_url(path):  # a web server tells no folder from a file
        return "store" if (path / "zarr.json").exists() or (path / ".zgroup").exists() else None
    recover(path)
    return _kind_at(path)


def _kind_at(path: Path) -> Kind | None:
    return "file" if path.is_file() else folder_kind(path)


def check_output(
    output: Output, kind: Kind, *, companions: Sequence[str] = (), layers: Collection[str] | None = None
) -> None:
    """Refuse, before any work, an output that would destroy something. The arguments are those of `staged`."""
    final = output.final
    with reaching(output.path):
        recover(final)
        _existing(output, kind, companions, layers)


@contextlib.contextmanager
def staged(
    output: Output,
    kind: Kind,
    *,
    companions: Sequence[str] = (),
    layers: Collection[str] | None = None,
    resume_file: str | None = None,
) -> Iterator[Path]:
    """Yield a hidden path beside the output to write to, and move it into place on success.

    Args:
        companions: The names of the files that will be written beside the draft, or inside it if it is a folder. If
            one is a user's, the output is then refused before the work, not after it. Name them after `output.final`.
        layers: Those that a GeoPackage may get. One that has others is likewise refused early.
        resume_file: A draft that holds this file survives a failure too, and is always yielded again.
    """
    check_output(output, kind, companions=companions, layers=layers)
    workspace = Workspace.of(output.final)
    draft = workspace.draft

    def clear_unless_resumable() -> None:
        if not journal_path(draft).exists() and not (resume_file and (draft / resume_file).exists()):
            workspace.clear()

    with workspace.locked():
        finish_or_undo(workspace)
        if not output.resume:
            journal_path(draft).unlink(missing_ok=True)
        clear_unless_resumable()
        _begin_draft(workspace, kind)
        try:
            yield draft
        except BaseException:
            clear_unless_resumable()
            raise
        with _keeping_finished_work(output, draft), reaching(output.path):
            if kind == "file":
                _place_files(workspace, output, companions, layers)
            else:
                _place_folder(workspace, output, kind)
        workspace.clear()


@contextlib.contextmanager
def revised(main: Path, old: Sequence[str]) -> Iterator[Path]:
    """Change some files of an output together: `main` and `old` give way to what is written to the yielded folder."""
    workspace = Workspace.of(main if is_url(main) else main.parent.resolve() / main.name)
    source = workspace.draft.parent
    with workspace.locked(), reaching(main):
        finish_or_undo(workspace)
        workspace.clear()
        source.mkdir()
        try:
            yield source
            rewritten = [name for name in disk.names_in(source) if (main.parent / name).exists()]
            old = list(dict.fromkeys([*old, *rewritten]))
            if is_url(main):
                with leased(main) as renew:
                    finish_or_undo_upload(main, renew)
                    upload(source, main, None, old, renew)
            else:
                swap_files(workspace, old)
        finally:
            workspace.clear()


def _existing(output: Output, kind: Kind, companions: Sequence[str], layers: Collection[str] | None) -> Existing:
    """What is there now, provided that the output may go there."""
    final = output.final
    is_free = not final.exists() or (kind != "file" and final.is_dir() and not any(final.iterdir()))
    if not is_free:
        _require_replaceable(output, kind, layers)
    if kind == "file":
        return _existing_files(output, companions)
    return Existing() if is_free else existing_in(final, kind, companions)


def _require_replaceable(output: Output, kind: Kind, layers: Collection[str] | None) -> None:
    out, final = output.path, output.final
    refuse_inputs(out, [final], output.inputs)
    if kind != _kind_at(final):
        raise GeoprepError(
            f"{out} exists and is not a {kind} of geoprep's, so it is never replaced. Choose another output."
        )
    if layers is not None:
        require_only_layers(final, layers)
    if not output.overwrite:
        raise GeoprepError(f"{out} exists. Pass --overwrite to replace it, or choose another output.")


def _existing_files(output: Output, companions: Sequence[str]) -> Existing:
    out, final = output.path, output.final
    if final.suffix.lower() != as_path(out).suffix.lower():
        raise GeoprepError(f"{out} is a link to {final}, which is another kind of file. Choose another output.")
    existing = existing_beside(final, companions)
    side_files = [final.with_name(name) for name in (*existing.own, *existing.sidecars) if name != final.name]
    side_files += _sidecars_of_link(output)
    refuse_inputs(out, side_files, output.inputs)
    left = [path for path in side_files if not holds_only_class_names(path)]
    if left and not output.overwrite:
        raise GeoprepError(
            f"Writing {out} would replace {listing(left, 5)}, left from an earlier file of that name. "
            "Pass --overwrite to allow that, or choose another output."
        )
    return existing


def _sidecars_of_link(output: Output) -> list[Path]:
    """GDAL looks for a raster's sidecars under the name that it is opened by."""
    link = as_path(output.path)
    names = sidecar_names(link.name) if not is_url(link) and link.is_symlink() else []
    sidecars = (link.parent.resolve() / name for name in names)
    return [sidecar for sidecar in sidecars if sidecar.is_file() and not sidecar.is_symlink()]


def _begin_draft(workspace: Workspace, kind: Kind) -> None:
    if kind == "file":  # what is needed to resume one is in the scratch folder
        workspace.discard(workspace.draft.parent)
        workspace.draft.parent.mkdir()
    else:
        workspace.draft.mkdir(parents=True, exist_ok=True)
        (workspace.draft / FOLDER_MANIFEST).unlink(missing_ok=True)


@contextlib.contextmanager
def _keeping_finished_work(output: Output, draft: Path) -> Iterator[None]:
    try:
        yield
    except (GeoprepError, OSError) as error:
        cause = str(error)
        if isinstance(error, OSError):
            cause = f"{output.path} could not be put in place ({error.strerror or error})."
            cause += " Is it open in a program?" if isinstance(error, PermissionError) else ""
        kept = f" The finished work is kept in {draft.parent} until this output is next written."
        raise GeoprepError(cause + kept if draft.exists() else cause) from None


def _place_files(
    workspace: Workspace, output: Output, companions: Sequence[str], layers: Collection[str] | None
) -> None:
    """The place is looked at again, since users may have put something there during the work."""
    draft, final, output = workspace.draft, workspace.final, replace(output, inputs=())
    written = disk.names_in(draft.parent)
    sidecars = {sidecar for name in written for sidecar in sidecar_names(name)}
    companions = [*companions, *(name for name in written if name != draft.name and name not in sidecars)]
    if draft.suffix.lower() == ".gpkg":
        layers = {*(layers or ()), *layers_of(draft)}
    if companions:
        Manifest.of_files("file", draft.parent, [name for name in written if name != draft.name]).write_for(draft)

    def replaced() -> list[str]:
        existing = _existing(output, "file", companions, layers)
        for name in existing.sidecars:
            _keep_unless_derived(final.with_name(name), draft.parent)
        return existing.own + existing.sidecars

    if is_url(final):
        with leased(final) as renew:
            finish_or_undo_upload(final, renew)
            upload(draft.parent, final, None, replaced(), renew)
        return
    swap_files(workspace, replaced())
    for sidecar in _sidecars_of_link(output):
        _keep_unless_derived(sidecar, sidecar.parent)
        sidecar.unlink()


def _keep_unless_derived(sidecar: Path, folder: Path) -> None:
    """A mask or an attribute table may be a user's work, but must not apply to the new raster."""
    if not is_derived(sidecar):
        name = retired_name(sidecar).name
        disk.duplicate(sidecar, folder / name)
        log.info("%s described the earlier raster, and is kept as %s.", sidecar.name, name)


def _place_folder(workspace: Workspace, output: Output, kind: Kind) -> None:
    draft, final = workspace.draft, workspace.final
    written = disk.names_in(draft)
    if kind == "store":  # its chunks have checksums of their own
        write_store_manifest(draft, written, recorded(output.inputs))
    else:
        Manifest.of_files(kind, draft, written).write_for(draft)

    def existing() -> Existing:
        found = _existing(replace(output, inputs=()), kind, written, None)
        if found.store:
            found.store.carry_attributes(draft, found.foreign)
        return found

    if is_url(final):
        with leased(final) as renew:
            finish_or_undo_upload(final, renew)
            upload(draft, final, MAIN_FILES[kind], existing().own, renew)
        return
    if final.exists():  # this may take long, so it comes before the last look at what users have put there
        disk.sync(draft / name for name in disk.names_in(draft))
    swap_folder(workspace, existing().foreign)
