"""COCO's JSON: polygons and run lengths as masks."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.naming import Part, hints_in
from geoprep.imagery.regions import Cover, DrawnClasses, Region, Shape, polygon_cover
from geoprep.labels.image_names import NO_MATCH, ImageName, match_images
from geoprep.runtime.errors import GeoprepError, listing


class _Annotated(NamedTuple):
    name: str
    shape: Shape | None
    regions: list[Region]


def is_coco(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


def read_coco(folder: Path, pictures: list[Entry], exports: Mapping[Path, Any], background: str | None) -> Collection:
    """An export describes the images of its own folder, or of the part of the split that it is named after."""
    found, lone = dict[Path, tuple[Path, _Annotated]](), []
    for export, content in exports.items():
        images, part = _annotated(export, content), _part_of(export, folder)
        near = [entry for entry in pictures if entry.image.is_relative_to(export.parent)] or pictures
        near = [entry for entry in near if part is None or entry.part in (part, None)] or near
        names = [ImageName.of(image.name) for image in images]
        files = [ImageName.of_file(entry.image, folder) for entry in near]
        for image, index in zip(images, match_images(names, files, "Put its folder in file_name."), strict=True):
            if index == NO_MATCH:
                lone.append(image.name)
            elif (file := near[index].image) in found:
                twice = listing(dict.fromkeys((found[file][0], export)))
                raise GeoprepError(f"{file} is described twice, in {twice}. Keep one, or name its file with --labels.")
            else:
                found[file] = export, image
    if not found:
        raise GeoprepError(
            f"No image of {listing(exports, 3)} ({listing(lone, 3)}) is a file such as {pictures[0].image}."
        )
    classes = DrawnClasses.of((region for _, image in found.values() for region in image.regions), background)
    if not classes.names:
        raise GeoprepError(f"The COCO export {listing(exports, 3)} has no regions. Give --unlabelled to do without.")

    def drawn(entry: Entry) -> Entry:
        export, image = found[entry.image]
        mask = classes.drawing(entry.image.name, image.shape, image.regions, small_on_top=True)
        return replace(entry, mask=mask, part=entry.part or _part_of(export, folder))

    entries = [drawn(entry) if entry.image in found else entry for entry in pictures]
    return Collection(entries, classes.class_map, dropped={"label without an image": lone}, notes=classes.notes)


@functools.lru_cache(maxsize=16)
def _part_of(export: Path, folder: Path) -> Part | None:
    words = export.relative_to(folder).as_posix() if export.is_relative_to(folder) else export.name
    return next((hint.part for hint in reversed(hints_in(words)) if hint.part), None)


def _annotated(export: Path, content: Any) -> list[_Annotated]:
    if not is_coco(content):
        raise GeoprepError(f"{export} is not a COCO export: it needs images, annotations and categories.")
    regions = defaultdict(list)
    try:
        categories = {category["id"]: str(category["name"]) for category in content["categories"]}
        for annotation in content["annotations"]:
            if not annotation.get("segmentation"):
                raise GeoprepError(
                    f"The COCO export {export} has annotations without a segmentation, and boxes or panoptic segments "
                    "are not read as masks. Export polygons or PNG masks, or give --unlabelled."
                )
            covers = functools.partial(_covers, annotation["segmentation"])
            regions[annotation["image_id"]].append(Region(categories[annotation["category_id"]], covers))
        images = [
            _Annotated(str(image["file_name"]), _shape(image), regions.pop(image["id"], []))
            for image in content["images"]
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise GeoprepError(f"The COCO export {export} cannot be read ({error!r}). Export it again.") from None
    if regions:
        raise GeoprepError(f"The COCO export {export} annotates images that it does not list: {listing(regions, 4)}.")
    return images


def _shape(image: dict[str, Any]) -> Shape | None:
    return (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None


def _covers(segmentation: Any, shape: Shape) -> list[Cover]:
    if isinstance(segmentation, list):
        rings = segmentation if isinstance(segmentation[0], list) else [segmentation]
        return [polygon_cover(np.array(ring, float).reshape(-1, 2), shape) for ring in rings]
    counts = segmentation["counts"]
    lengths = run_lengths(counts) if isinstance(counts, str) else counts
    if tuple(segmentation["size"]) != shape or sum(lengths) != shape[0] * shape[1]:
        raise ValueError("its run lengths do not have the size of its image")
    by_column = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    return [Cover(by_column.reshape(shape[::-1]).T)]


def run_lengths(text: str) -> list[int]:
    """Signed numbers, in characters of five bits and a sixth for "more". From the fourth on, each is a difference.

    >>> run_lengths("52P1O")
    [5, 2, 32, 1]
    """
    lengths: list[int] = []
    number = shift = 0
    for bits in (ord(character) - ord("0") for character in text):
        number, shift = number | (bits & 0b11111) << shift, shift + 5
        if not bits & 0b100000:
            signed = number - (1 << shift) if bits & 0b10000 else number
            lengths.append(signed + lengths[-2] if len(lengths) > 2 else signed)
            number = shift = 0
    return lengths
