"""The folder layout: a folder for each class, or `images` beside `masks`, `depth` and `tags.csv`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import DEPTH_FOLDERS, MASK_FOLDERS, find_images
from geoprep.runtime.errors import GeoprepError, listing

_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "photos")
_ENDING = re.compile(r"[_.-](masks?|labels?|gt|seg|merged|semantic(id)?|depth)$")


def subfolder(folder: Path, names: Sequence[str]) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.is_dir() and path.name.lower() in names), None)


def pictures_in(folder: Path) -> list[Path]:
    """The images below a folder, without their masks and depth maps."""
    found = find_images(folder)
    others = [path for names in (MASK_FOLDERS, DEPTH_FOLDERS) if (path := subfolder(folder, names))]
    return [path for path in found if not any(path.is_relative_to(other) for other in others)]


def read_folder(folder: Path, masks: Path | None, depth: Path | None, unlabelled: bool) -> Collection:
    paths = pictures_in(folder)
    masks = masks or subfolder(folder, MASK_FOLDERS)
    depth = depth or subfolder(folder, DEPTH_FOLDERS)
    paths = [path for path in paths if not any(other and path.is_relative_to(other) for other in (masks, depth))]
    if not paths:
        raise GeoprepError(f"{folder} holds masks or depth maps, but no images.")
    relative = [path.relative_to(folder) for path in paths]
    while all(len(path.parts) > 1 and path.parts[0] == relative[0].parts[0] for path in relative):
        relative = [Path(*path.parts[1:]) for path in relative]  # one wrapping folder is no class
    tops, inner = ([path.parts[n] if len(path.parts) > n + 1 else "" for path in relative] for n in (0, 1))
    if masks is None and not unlabelled and not subfolder(folder, _IMAGE_FOLDERS):
        return Collection([Entry(*fields) for fields in zip(paths, inner, tops, strict=True)])
    entries = [Entry(path, top) for path, top in zip(paths, tops, strict=True)]
    dropped = {}
    for field, source in (("mask", None if unlabelled else masks), ("depth", depth)):
        if source:
            files, dropped[f"{field} without an image"] = _paired(paths, source)
            entries = [replace(entry, **{field: file}) for entry, file in zip(entries, files, strict=True)]  # type: ignore[arg-type]
    return Collection(entries, dropped=dropped)


def _paired(images: list[Path], folder: Path) -> tuple[list[Path | None], list[str]]:
    """Each image's file of the same name, and the files that no image has. Folders tell namesakes apart."""
    files, named = find_images(folder), defaultdict(list)
    for file in files:
        for key in {file.stem.casefold(), _ENDING.sub("", file.stem.casefold())}:
            named[key].append(file)
    stems = [image.stem.casefold() for image in images]
    repeated, pairs = len(set(stems)) < len(stems), []
    for image, stem in zip(images, stems, strict=True):
        found = [file for file in named[stem] if not repeated or file.parent.name == image.parent.name]
        if len(found) > 1:
            raise GeoprepError(f"Several files match {image}: {listing(found, 4)}. Keep one.")
        pairs.append(found[0] if found else None)
    if not any(pairs):
        raise GeoprepError(f"No file in {folder} (such as {files[0].name}) is named after an image ({images[0].name}).")
    return pairs, [str(file) for file in sorted(set(files) - {pair for pair in pairs if pair})]
