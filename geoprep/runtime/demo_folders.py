"""A demo's folder is written in place, since its steps are commands that users can repeat there."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.outputs.manifests import FOLDER_MANIFEST, Manifest
from geoprep.runtime.outputs.ownership import refuse_changed
from geoprep.runtime.outputs.signatures import DEMO_NOTICE, DEMO_NOTICE_FILE, has_signature, is_demo
from geoprep.runtime.paths import is_url
from geoprep.runtime.staging import Output, check_output


@contextlib.contextmanager
def demo_folder(output: Output, patterns: Sequence[str]) -> Iterator[Path]:
    """Yield the folder, with its notice, once nothing that matches the patterns is someone else's.

    Args:
        patterns: Of the files that the scene writes, and those that a step names as its output. Stores, runs, folders
            of images and side files look after themselves.
    """
    if is_url(output.path):
        raise GeoprepError(f"A demo needs a local folder, and {output.path} is a URL.")
    check_output(output, "demo")
    folder = Path(output.path)

    def matching() -> list[str]:
        paths = (path for pattern in (DEMO_NOTICE_FILE, *patterns) for path in folder.glob(pattern))
        return sorted({path.relative_to(folder).as_posix() for path in paths if not path.is_dir()})

    manifest = Manifest.read(folder / FOLDER_MANIFEST)
    refuse_changed(folder, [name for name in matching() if not _is_own(folder, name, manifest)])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DEMO_NOTICE_FILE).write_text(DEMO_NOTICE + "\n", encoding="utf-8")
    (folder / FOLDER_MANIFEST).unlink(missing_ok=True)
    try:
        yield folder
    finally:
        written = Manifest.of_files("demo", folder, matching()).files
        Manifest("demo", (manifest.files if manifest else {}) | written).write_for(folder)


def _is_own(folder: Path, name: str, manifest: Manifest | None) -> bool:
    """A demo of format 1 has no manifest, nor has one that was killed."""
    if manifest and name in manifest.files:
        return manifest.matches(folder, name)
    if name == DEMO_NOTICE_FILE:
        return is_demo(folder)
    return has_signature(folder / name) or (not manifest and name.endswith(".png"))  # pictures bear no mark
