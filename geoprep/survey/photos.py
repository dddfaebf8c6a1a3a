"""Pair rows with photo files by name, never by order."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from geoprep.imagery.files import image_key
from geoprep.runtime.errors import GeoprepError, listing

_WORD = re.compile(r"[^_\s]+")


def match_photos(names: Sequence[str], groups: Sequence[str], files: list[Path]) -> list[Path | None]:
    """The file of each name. If no file has any of the names outright, a name may be words within a file's name."""
    keys = [image_key(name) for name in names]
    wanted, candidates = set(keys) - {""}, defaultdict(list)
    for file in files:
        candidates[image_key(file.name)].append(file)
    if not wanted & candidates.keys():
        for stem, owners in list(candidates.items()):
            words = list(_WORD.finditer(stem))
            for key in wanted & {stem[first.start() : last.end()] for first in words for last in words}:
                candidates[key] += owners
    return [_only(name, group, candidates.get(key, [])) for name, key, group in zip(names, keys, groups, strict=True)]


def _only(name: str, group: str, files: list[Path]) -> Path | None:
    """Files of one name are told apart by the folders and extension in the row, and by its dive."""
    if len(files) <= 1:
        return files[0] if files else None
    hints = {*name.replace("\\", "/").casefold().split("/"), group.casefold()}
    fits = [len(hints & {part.casefold() for part in file.parts}) for file in files]
    if fits.count(max(fits)) > 1:
        raise GeoprepError(
            f"Several photos match {name!r}: {listing(files, 4)}. Give --photos a folder that has only one."
        )
    return files[fits.index(max(fits))]
