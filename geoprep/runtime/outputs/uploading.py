"""A finished draft takes the place of the old output in a bucket.

Buckets cannot rename. So the new files go up under a hidden name and are then copied over, with a record by which the
next command completes a copy that was stopped. The main file goes first and comes last.
"""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from geoprep.runtime.outputs.disk import names_in
from geoprep.runtime.outputs.workspace import hidden_beside

_BATCH = 32


def upload_record(final: Any) -> Any:
    return hidden_beside(final) / "swap.json"


def upload(source: Path, final: Any, marker: str | None, old: Sequence[str], renew: Callable[[], None]) -> None:
    """Send the files in `source` to the folder `final`, which `marker` marks as whole; or beside the file `final`."""
    main, target = marker or final.name, final if marker else final.parent
    new = [name for name in names_in(source) if name != main and not name.endswith("/")]
    record = {"beside": not marker, "main": main, "new": new, "old": old, "staged": bool(old)}
    if not new and set(old) <= {main}:  # one object appears whole anyway
        final.fs.put_file(str(source / main), (target / main).path)
        return
    first: Any = hidden_beside(final) / "new" if old else target
    if not old:
        upload_record(final).write_bytes(json.dumps(record).encode())
    for names in (new, [main]):
        _each(lambda name: final.fs.put_file(str(source / name), (first / name).path), names, renew)
    if old:
        upload_record(final).write_bytes(json.dumps(record).encode())
    finish_or_undo_upload(final, renew)


def finish_or_undo_upload(final: Any, renew: Callable[[], None]) -> None:
    """Complete a replacement that was all uploaded, or remove the start of a first upload."""
    hidden: Any = hidden_beside(final)
    record_file: Any = upload_record(final)
    storage = final.fs
    if record_file.exists():
        record = json.loads(record_file.read_bytes())
        target, main, new = final.parent if record["beside"] else final, record["main"], record["new"]
        if record["staged"]:
            for names in ([main], sorted(set(record["old"]) - {main, *new})):
                _each(lambda name: (target / name).unlink(missing_ok=True), names, renew)
            for names in (new, [main]):
                _each(lambda name: storage.cp_file((hidden / "new" / name).path, (target / name).path), names, renew)
        elif not (target / main).exists():
            _each(lambda name: (target / name).unlink(missing_ok=True), new, renew)
        storage.rm_file(record_file.path)
    _each(lambda name: storage.rm_file((hidden / "new" / name).path), names_in(hidden / "new"), renew)


def _each(action: Callable[[str], object], names: Sequence[str], renew: Callable[[], None]) -> None:
    """One name at a time, since fsspec would take those in a list for patterns."""
    with ThreadPoolExecutor(_BATCH) as threads:
        for start in range(0, len(names), _BATCH):
            list(threads.map(action, names[start : start + _BATCH]))
            renew()
