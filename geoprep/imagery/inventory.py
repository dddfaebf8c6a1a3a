"""Sort the image files of a folder into pictures, masks and depth maps, and pair them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from geoprep.imagery.files import find_images
from geoprep.imagery.masks import looks_like_mask
from geoprep.imagery.naming import Kind, Part, meaning_of, split_affix
from geoprep.runtime.errors import GeoprepError, listing

_FORMAT_FOLDER = re.compile("png|jpe?g|tiff?", re.IGNORECASE)
_JPEG = (".jpg", ".jpeg")


@dataclass(frozen=True)
class Place:
    """What the folders above a file say."""

    kind: Kind = Kind.PICTURE
    part: Part | None = None
    names: tuple[str, ...] = ()  # the folders that say nothing of the layout: classes, or dives
    in_images: bool = False  # whether the topmost folder is one such as `images`


class Item(NamedTuple):
    path: Path
    place: Place


def take_inventory(folder: Path, kind: Kind = Kind.PICTURE) -> list[Item]:
    """Every image below a folder. `kind` is what they are, unless their folders or names say otherwise."""
    paths, depth = find_images(folder), len(folder.parts)
    above = [path.parts[depth:-1] for path in paths]
    places = {folders: _place(folders, kind) for folders in set(above)}
    items = [Item(path, places[folders]) for path, folders in zip(paths, above, strict=True)]
    return _with_side_files(items) if kind is Kind.PICTURE else items


def of_kind(items: Iterable[Item], kind: Kind) -> list[Item]:
    return [item for item in items if item.place.kind is kind]


def _place(folders: tuple[str, ...], kind: Kind) -> Place:
    place = Place(kind, in_images=bool(folders) and meaning_of(folders[0]).kind is Kind.PICTURE)
    for folder in folders:
        said = meaning_of(folder)
        numbered_images = said == (Kind.PICTURE, None) and re.search(r"\d$", folder)  # `photos1` and `photos2` differ
        if not any(said) or numbered_images:
            place = replace(place, names=(*place.names, folder))
        elif place.kind is Kind.PICTURE and said.kind:
            place = replace(place, kind=said.kind)
        place = replace(place, part=said.part or place.part)
    return place


def _with_side_files(items: list[Item]) -> list[Item]:
    """Masks and depth maps that lie beside their pictures: `a_mask.png`, `mask_a.png`, or `a.png` beside `a.jpg`."""
    pictures = of_kind(items, Kind.PICTURE)
    affixed = {item.path: split_affix(item.path.stem) for item in pictures}
    plain = [item for item in pictures if affixed[item.path][1] in (None, Kind.PICTURE)]
    kinds = dict.fromkeys(_lossless_twins(plain), Kind.MASK)
    for kind in (Kind.MASK, Kind.DEPTH):
        named = [item.path for item in pictures if affixed[item.path][1] is kind]
        if not named or not plain:
            continue
        keys = {key for item in plain for key in (item.path.stem.casefold(), affixed[item.path][0])}
        if any(affixed[path][0] in keys for path in named) or looks_like_mask(named[0]):
            kinds |= dict.fromkeys(named, kind)
    return [Item(path, replace(place, kind=kinds[path]) if path in kinds else place) for path, place in items]


def _lossless_twins(pictures: list[Item]) -> list[Path]:
    lossless = [path for path, _ in pictures if path.suffix.lower() not in _JPEG]
    if not lossless:
        return []
    photos = {path.with_suffix("") for path, _ in pictures if path.suffix.lower() in _JPEG}
    twins = [path for path in lossless if path.with_suffix("") in photos]
    return twins if all(map(looks_like_mask, twins[:3])) else []


def pair_up(pictures: Sequence[Item], files: Sequence[Item], option: str) -> list[Item | None]:
    """Each picture's file: the one of its name whose folders agree with its own. No file serves two pictures."""
    by_stem, by_core = defaultdict[str, list[Item]](list), defaultdict[str, list[Item]](list)
    for file in files:
        by_stem[file.path.stem.casefold()].append(file)
        by_core[split_affix(file.path.stem)[0]].append(file)
    placed = {
        (key, file.place.part, file.place.names): file
        for index in (by_core, by_stem)
        for key, namesakes in index.items()
        for file in namesakes
    }
    crowded = {key for index in (by_core, by_stem) for key, found in index.items() if _share_a_place(found)}

    def candidates(picture: Item) -> list[Item]:
        stem, (core, _) = picture.path.stem.casefold(), split_affix(picture.path.stem)
        if stem not in crowded and (exact := placed.get((stem, picture.place.part, picture.place.names))):
            return [exact]
        for namesakes in ([*by_stem[stem], *by_core[stem]], [*by_stem[core], *by_core[core]]):
            fitting = [file for file in dict.fromkeys(namesakes) if _agree(picture.place, file.place)]
            if fitting:
                return [file for file in fitting if file.place.names == picture.place.names] or fitting
        return []

    claims: dict[Item, list[Item]] = defaultdict(list)
    for picture in pictures:
        found = candidates(picture)
        if len(found) > 1:
            shown = listing((file.path for file in found), 4)
            raise GeoprepError(
                f"Several files match {picture.path}: {shown}. Keep one, or name its folder with {option}."
            )
        for file in found:
            claims[file].append(picture)
    if not claims:
        raise GeoprepError(
            f"No {files[0].place.kind} file (such as {files[0].path}) is named after an image ({pictures[0].path}). "
            f"Give each its image's name and subfolder, or name their folder with {option}. If that folder is a "
            "class, give --layout classes."
        )
    pairs = {_only_claimant(file, claimants): file for file, claimants in claims.items()}
    return [pairs.get(picture) for picture in pictures]


def _share_a_place(files: list[Item]) -> bool:
    return len({(file.place.part, file.place.names) for file in files}) < len(files)


def _agree(first: Place, second: Place) -> bool:
    """One may lack a split or a folder that the other has, but they may not have different ones."""
    mine, theirs = (
        {name.casefold() for name in place.names if not _FORMAT_FOLDER.fullmatch(name) and not any(meaning_of(name))}
        for place in (first, second)
    )
    same_part = first.part is second.part or None in (first.part, second.part)
    return same_part and (mine <= theirs or theirs <= mine)


def _only_claimant(file: Item, pictures: list[Item]) -> Item:
    if len(pictures) == 1:
        return pictures[0]
    stem, where = file.path.stem.casefold(), (file.place.part, file.place.names)
    beside = [picture for picture in pictures if (picture.place.part, picture.place.names) == where] or pictures
    named = [picture for picture in beside if picture.path.stem.casefold() == stem] or beside
    if len(named) > 1:
        shown = listing((picture.path for picture in named), 4)
        raise GeoprepError(f"{file.path} could belong to any of {shown}. Give it its image's name and subfolder.")
    return named[0]
