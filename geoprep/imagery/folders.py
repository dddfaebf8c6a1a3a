"""The folder layout: a folder for each class, or images with their masks; either may be split into train and test."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import find_images
from geoprep.imagery.inventory import Item, of_kind, pair_up, take_inventory
from geoprep.imagery.masks import look_like_masks
from geoprep.imagery.naming import Kind, Part, hints_in, meaning_of
from geoprep.runtime.errors import GeoprepError, listing

_NO_CLASS = re.compile("un(labell?ed|annotated)", re.IGNORECASE)
_FOLD = re.compile(r"(fold|split|cv)[\W_]*\d+", re.IGNORECASE)
_OR_ELSE = "If these are classes, give --layout classes; to read the images alone, give --unlabelled."


def pictures_in(folder: Path) -> list[Path]:
    """The images below a folder, without their masks and depth maps."""
    return [item.path for item in _pictures(folder, take_inventory(folder))]


def read_unlabelled(folder: Path, items: list[Item]) -> Collection:
    """Subfolders are groups."""
    pictures = _pictures(folder, items)
    names = _unwrapped([item.place.names for item in pictures])
    entries = [Entry(path, _level(own, 0), part=place.part) for (path, place), own in zip(pictures, names, strict=True)]
    return Collection(entries)


def read_with_masks(folder: Path, items: list[Item], masks: Path | None, depth: Path | None) -> Collection:
    """`masks` and `depth` replace the folder's own."""
    named = [other for other in (masks, depth) if other]
    pictures = _pictures(folder, [item for item in items if not any(map(item.path.is_relative_to, named))])
    entries, dropped = read_unlabelled(folder, pictures).entries, {}
    for kind, given, option in ((Kind.MASK, masks, "--masks"), (Kind.DEPTH, depth, "--depth")):
        files = take_inventory(given, kind) if given else of_kind(items, kind)
        if not files:
            continue
        pairs = pair_up(pictures, files, option)
        entries = [_with_file(entry, kind, file) if file else entry for entry, file in zip(entries, pairs, strict=True)]
        dropped[f"{kind} without an image"] = sorted(str(file.path) for file in set(files).difference(pairs))
    return Collection(entries, dropped=dropped)


def read_classes(folder: Path, items: list[Item], has_table: bool) -> Collection:
    """The first subfolder that says nothing of the layout is the class, and the next is the group."""
    pictures = _pictures(folder, items)
    if depth_maps := of_kind(items, Kind.DEPTH):
        pair_up(pictures, depth_maps, "--depth")  # refuses a class that is merely called `depth`
    names = _unwrapped([item.place.names for item in pictures])
    _refuse_stray_folders(folder, pictures, names)
    dropped = {"overlay or preview": [str(item.path) for item in of_kind(items, Kind.EXTRA)]}
    in_subfolders = [item.place for item in pictures if item.place.names]
    if not any(names) or all(place.in_images and not place.part for place in in_subfolders):
        subfolders = sorted({own[0] for own in names if own})
        if not has_table and not _numbered(subfolders):
            raise GeoprepError(f"{listing(subfolders, 4)} in {folder} may be classes or dives. {_OR_ELSE}")
        return replace(read_unlabelled(folder, pictures), dropped=dropped)
    entries = [
        Entry(path, _level(own, 1), "" if _NO_CLASS.fullmatch(_level(own, 0)) else _level(own, 0), part=place.part)
        for (path, place), own in zip(pictures, names, strict=True)
    ]
    _refuse_doubtful_classes(folder, entries)
    _refuse_crossed_folders(folder, entries)
    return Collection(entries, dropped=dropped)


def read_plain_classes(folder: Path) -> Collection:
    """Every subfolder is a class, whatever its name; under a split, if all the topmost folders name one."""
    paths = find_images(folder)
    names = _unwrapped([path.parts[len(folder.parts) : -1] for path in paths])
    parts = [meaning_of(_level(own, 0)).part for own in names]
    if all(parts) and any(len(own) > 1 for own in names):
        names = _unwrapped([own[1:] for own in names])
    else:
        parts = [None] * len(paths)
    if not any(names):
        raise GeoprepError(f"--layout classes needs a subfolder for each class, and {folder} has fewer than two.")
    rows = zip(paths, names, parts, strict=True)
    return Collection([Entry(path, _level(own, 1), _level(own, 0), part=part) for path, own, part in rows])


def _pictures(folder: Path, items: list[Item]) -> list[Item]:
    pictures = of_kind(items, Kind.PICTURE)
    if not pictures:
        raise GeoprepError(f"{folder} holds masks or depth maps, but no images.")
    return pictures


def _unwrapped(names: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """A folder that holds everything is no class."""
    shared = len(os.path.commonprefix(list(set(names))))  # noqa: RUF071
    return [own[shared:] for own in names]


def _level(names: tuple[str, ...], level: int) -> str:
    return names[level] if level < len(names) else ""


def _with_file(entry: Entry, kind: Kind, file: Item) -> Entry:
    if kind is Kind.DEPTH:
        return replace(entry, depth=file.path)
    return replace(entry, mask=file.path, part=entry.part or file.place.part)


def _refuse_stray_folders(folder: Path, pictures: Sequence[Item], names: list[tuple[str, ...]]) -> None:
    """`train` beside `bus` is a class, and so is `photo` beside `sketch`; `test` beside `kelp` may not be."""
    rows = list(zip(pictures, names, strict=True))
    in_classes = [item for item, own in rows if own and not item.place.part and not _NO_CLASS.fullmatch(own[0])]
    in_split = [item for item in pictures if item.place.part]
    if in_classes and in_split:
        raise GeoprepError(
            f"{in_split[0].path.parent} is named like part of a split, but {in_classes[0].path.parent} is in none. Put "
            f"every folder of {folder} under train, val or test. {_OR_ELSE}"
        )
    others = [item for item in in_classes if not item.place.in_images]
    in_images = [item for item in pictures if item.place.in_images and not item.place.names]
    if others and in_images:
        raise GeoprepError(
            f"{others[0].path.parent} lies beside {in_images[0].path.parent}, and its name does not say what it holds. "
            f"If masks, name it with --masks. {_OR_ELSE}"
        )


def _refuse_doubtful_classes(folder: Path, entries: list[Entry]) -> None:
    files, parts = defaultdict[str, list[Path]](list), defaultdict[Part | None, set[str]](set)
    for entry in entries:
        if entry.label:
            files[entry.label].append(entry.image)
            parts[entry.part].add(entry.label.casefold())
    hints = {name: hints_in(name) for name in files}
    masks = [name for name in files if any(hint.kind is Kind.MASK for hint in hints[name])] or _mask_like(files)
    if masks:
        raise GeoprepError(f"{listing(masks)} in {folder} may hold masks. Name their folder with --masks. {_OR_ELSE}")
    named_parts = {hint.part for found in hints.values() for hint in found if hint.part}
    if len(named_parts) > 1 or all(map(_FOLD.fullmatch, files)):
        raise GeoprepError(
            f"{listing(files, 4)} in {folder} may be parts of a split. Call them train, val and test. {_OR_ELSE}"
        )
    taught = parts.pop(Part.TRAIN, None)
    if taught and parts and all(taught.isdisjoint(names) for names in parts.values()):
        raise GeoprepError(
            f"No subfolder of the training images in {folder} ({listing(sorted(taught), 4)}) is also held out, "
            f"so they may be dives and not classes. {_OR_ELSE}"
        )


def _mask_like(files: dict[str, list[Path]]) -> list[str]:
    """Folders of flat colours beside folders of photos."""
    found = [name for name, paths in files.items() if look_like_masks(paths)]
    return found if len(found) < len(files) else []


def _refuse_crossed_folders(folder: Path, entries: list[Entry]) -> None:
    """Of `spring/kelp` and `autumn/kelp` either level may be the class, unless the lower is numbered, as dives are."""
    groups = defaultdict[str, set[str]](set)
    for entry in entries:
        if entry.label:
            groups[entry.label].add(entry.group.casefold())
    shared = set.intersection(*groups.values()) - {""} if len(groups) > 1 else set()
    if len(shared) > 1 and not _numbered(shared):
        raise GeoprepError(
            f"{listing(groups, 4)} in {folder} each hold {listing(sorted(shared), 4)}, so they may be a split. "
            f"If so, call them train, val and test. {_OR_ELSE}"
        )


def _numbered(names: Iterable[str]) -> bool:
    return all(re.search(r"\d", name) for name in names)
