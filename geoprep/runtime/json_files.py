"""JSON files, local or at a URL."""

import json
from pathlib import Path
from typing import Any

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import is_url


def write_json(path: Path, content: Any, indent: int | None = 1, allow_nan: bool = False) -> None:
    """Replace a JSON file in one step."""
    draft = path if is_url(path) else path.with_name(path.name + ".new")
    draft.write_text(json.dumps(content, indent=indent, allow_nan=allow_nan), encoding="utf-8")
    if draft != path:
        draft.replace(path)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise GeoprepError(f"{path} is damaged ({error}). Restore it from a copy, or make it again.") from None
