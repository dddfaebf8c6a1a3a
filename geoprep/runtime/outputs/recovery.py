"""Before an output is read: put it right if a job was killed while replacing it."""

import os
from pathlib import Path
from typing import Any

from geoprep.runtime.outputs.manifests import MAIN_FILES
from geoprep.runtime.outputs.swapping import finish_or_undo
from geoprep.runtime.outputs.uploading import finish_or_undo_upload, upload_record
from geoprep.runtime.outputs.workspace import Workspace
from geoprep.runtime.paths import as_path, is_url, is_web_url, leased, reaching

_WAIT_SECONDS = 60  # for a job that is still alive to end its swap
_GROUP_FILES = ("zarr.json", ".zgroup")  # a new split is swapped in along with one of these


def recover(path: Any) -> None:
    """A whole output is left alone, since it may lie where its reader cannot write."""
    if is_web_url(path):
        return
    if is_url(path):
        with reaching(path):
            _recover_in_bucket(as_path(path))
    elif (final := Path(os.path.realpath(path))).name:
        for place in (final, *(final / name for name in _GROUP_FILES)):
            _recover_on_disk(Workspace.of(place))


def _recover_on_disk(workspace: Workspace) -> None:
    has_open_swap = any(map(os.path.exists, (workspace.swap_record, workspace.replaced)))
    if has_open_swap and not workspace.final.exists():
        with workspace.locked(_WAIT_SECONDS):
            finish_or_undo(workspace)


def _recover_in_bucket(final: Path) -> None:
    if not final.name or any((final / name).exists() for name in (MAIN_FILES["store"], MAIN_FILES["run"])):
        return
    for place in (final, *(final / name for name in _GROUP_FILES)):
        if upload_record(place).exists():
            with leased(place) as renew:
                finish_or_undo_upload(place, renew)
