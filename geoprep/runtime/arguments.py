"""Argument types shared by the public functions."""

import os
from collections.abc import Sequence
from typing import Any

from geoprep.runtime.errors import redacted

type PathLike = str | os.PathLike[str]


def as_list(value: Any) -> list[Any]:
    """Accept one value, several or None wherever an option can be repeated."""
    if value is None:
        return []
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def display_name(value: object) -> str:
    """A path as it was given, without credentials; or the type of an object held in memory."""
    return redacted(os.fspath(value)) if isinstance(value, str | os.PathLike) else f"<{type(value).__name__}>"
