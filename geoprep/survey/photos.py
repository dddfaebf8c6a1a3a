"""Pair rows with photo files by name, never by order."""

import re
from collections.abc import Sequence
from pathlib import Path

from geoprep.imagery.files import find_images
from geoprep.labels.image_names import NO_MATCH, ImageName, match_images
from geoprep.runtime.arguments import PathLike

_WORD = re.compile(r"[^_\s]+")
REMEDY = "Put each photo's folder in front of its name in the table, or give --photos a folder that has only one."


def find_photos(folder: PathLike) -> list[ImageName]:
    """The `text` of each is its path."""
    return [ImageName.of_file(file, Path(folder)) for file in find_images(folder)]


def match_photos(names: Sequence[str], groups: Sequence[str], photos: Sequence[ImageName]) -> list[Path | None]:
    """The file of each name. If no file has any of the names outright, a name may be words within a file's name."""
    rows = list(map(ImageName.of, names, groups, strict=True))
    wanted = {row.stem for row in rows} - {""}
    if wanted.isdisjoint(photo.stem for photo in photos):
        photos = [_known_as(photo, part) for photo in photos for part in wanted & _runs_of_words(photo.stem)]
    return [None if index == NO_MATCH else Path(photos[index].text) for index in match_images(rows, photos, REMEDY)]


def _runs_of_words(stem: str) -> set[str]:
    words = list(_WORD.finditer(stem))
    return {stem[first.start() : last.end()] for first in words for last in words}


def _known_as(photo: ImageName, stem: str) -> ImageName:
    """The rest of its name stays in the suffix, so that two files with the same words are still told apart."""
    return photo._replace(stem=stem, suffix=photo.stem + photo.suffix)
