"""The command that recorded options stand for."""

import shlex
from collections.abc import Mapping
from typing import Any

from geoprep.runtime.arguments import as_list

_POSITIONAL = ("recipe", "run", "store", "rasters", "source", "map")


def command_line(command: str, options: Mapping[str, Any]) -> str:
    """
    >>> command_line("patches", {"size": [8, 16], "rasters": "a b.tif", "layer": {"echo": "e.tif"}, "context": False})
    "geoprep patches 'a b.tif' --size 8 --size 16 --layer echo=e.tif --no-context"
    """
    words = ["geoprep", command, *(str(value) for name in _POSITIONAL for value in as_list(options.get(name)))]
    for name, given in options.items():
        flag = "-o" if name == "out" else "--" + name.replace("_", "-")
        if isinstance(given, bool):
            words.append(flag if given else f"--no-{flag[2:]}")
        elif isinstance(given, Mapping):
            words += [word for key in given for value in as_list(given[key]) for word in (flag, f"{key}={value}")]
        elif name not in _POSITIONAL:
            words += [word for value in as_list(given) for word in (flag, str(value))]
    return shlex.join(words)
