"""Label Studio's JSON exports: drawn regions as masks, and choices as labels or tags."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.regions import Cover, DrawnClasses, Region, Shape, polygon_cover
from geoprep.labels.image_names import IMAGE_SUFFIXES, NO_MATCH, ImageName, match_images
from geoprep.runtime.errors import GeoprepError, listing

_SERVED_FROM = re.compile(r"^.*[?&]d=|^(.*/data/|/)?upload/(\d+/)?")
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")
_CHOICES = ("choices", "taxonomy")
_REMARKS = (*_CHOICES, "textarea", "rating", "number", "datetime")  # these draw nothing
_ELLIPSE_CORNERS = 720
Result = dict[str, Any]


def decode_rle(packed: list[int], count: int) -> np.ndarray:
    """A bit stream: the count, the bits in a value, four choices of bits in a length; then repeated or listed runs."""
    bits, place = format(int.from_bytes(bytes(packed)), f"0{8 * len(packed)}b"), 0

    def take(width: int) -> int:
        nonlocal place
        place += width
        return int(bits[place - width : place], 2)

    if take(32) != count:
        raise ValueError("its brush does not have the size of its image")
    value_bits, length_bits = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, lengths, done = [], [], 0
    while done < count:
        repeated, length = take(1), take(length_bits[take(2)]) + 1
        values += [take(value_bits) for _ in range(1 if repeated else length)]
        lengths += [length] if repeated else [1] * length
        done += length
    return np.repeat(np.array(values, np.uint8), lengths)[:count]


def _brush(value: Result, shape: Shape) -> list[Cover]:
    return [Cover(decode_rle(value["rle"], 4 * shape[0] * shape[1]).reshape(*shape, 4)[..., 3] > 127)]


def _polygon(value: Result, shape: Shape) -> list[Cover]:
    return [polygon_cover(np.array(value["points"], float).reshape(-1, 2) * shape[::-1] / 100, shape)]


def _rectangle(value: Result, shape: Shape) -> list[Cover]:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (value["width"], value["height"])
    return _placed(corners, value, shape)


def _ellipse(value: Result, shape: Shape) -> list[Cover]:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    return _placed(
        np.column_stack([value["radiusX"] * np.cos(angles), value["radiusY"] * np.sin(angles)]), value, shape
    )


def _placed(offsets: np.ndarray, value: Result, shape: Shape) -> list[Cover]:
    """An outline in percent of each side, from the region's x and y. It turns clockwise about them, in pixels."""
    pixels = np.array([shape[1], 1j * shape[0]]) / 100
    corners = pixels @ (value["x"], value["y"]) + offsets @ pixels * np.exp(1j * np.radians(value.get("rotation") or 0))
    return [polygon_cover(np.column_stack([corners.real, corners.imag]), shape)]


_SHAPES: dict[str, Callable[[Result, Shape], list[Cover]]] = {
    "brush": _brush,
    "magicwand": _brush,
    "polygon": _polygon,
    "rectangle": _rectangle,
    "ellipse": _ellipse,
}


def is_label_studio(content: Any) -> bool:
    return (
        isinstance(content, list)
        and bool(content)
        and all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in content)
    )


def read_label_studio(
    folder: Path, pictures: list[Entry], exports: Mapping[Path, Any], background: str | None
) -> Collection:
    (export, tasks), *others = exports.items()
    if others:
        raise GeoprepError(f"{folder} holds several exports ({listing(exports, 4)}). Name one with --labels.")
    if not is_label_studio(tasks):
        raise GeoprepError(f"{export} is not a Label Studio export. Export in the format JSON, not JSON-MIN.")
    try:
        results, lone = _results_by_file(folder, [entry.image for entry in pictures], tasks)
        if not results:
            raise GeoprepError(
                f"No annotated task of {export} ({listing(lone, 3)}) names an image such as {pictures[0].image.name}."
            )
        found = _collection(pictures, results, background)
    except (AttributeError, KeyError, TypeError) as error:
        raise GeoprepError(f"{export} cannot be read ({error!r}). Export the project again as JSON.") from None
    return replace(found, dropped={"label without an image": lone})


def _results_by_file(
    folder: Path, files: list[Path], tasks: list[Result]
) -> tuple[dict[Path, list[Result]], list[str]]:
    """And the names of tasks without a file. The last annotation counts, unless one is marked as the ground truth."""
    names = [_image_name(task) for task in tasks]
    results, lone = dict[Path, list[Result]](), []
    for task, name, index in zip(tasks, names, _matched(folder, files, names), strict=True):
        done = [annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled")]
        if index == NO_MATCH:
            lone.append(name.text)
        elif done:
            if files[index] in results:
                raise GeoprepError(
                    f"Two annotated tasks name {files[index]}, one as {name.text}. Keep one task, or name each file "
                    "exactly as its task does."
                )
            chosen = max(reversed(done), key=lambda annotation: bool(annotation.get("ground_truth")))
            results[files[index]] = [result for result in chosen["result"] if "value" in result]
    return results, lone


def _image_name(task: Result) -> ImageName:
    texts = [text for text in (*task["data"].values(), task.get("file_upload")) if isinstance(text, str)]
    paths = [_SERVED_FROM.sub("", unquote(text)).partition("?")[0] for text in texts]
    named = [path for path in paths if path.lower().endswith(IMAGE_SUFFIXES)]
    main = task["data"].get("image")
    if isinstance(main, str) and (paths[texts.index(main)] in named or not named):
        return ImageName.of(paths[texts.index(main)])
    return ImageName.of(next(iter(named or paths), ""))


def _matched(folder: Path, files: list[Path], names: list[ImageName]) -> list[int]:
    """An upload's name has a random prefix. It counts where a task and a file share it, and is dropped elsewhere."""
    own = [ImageName.of_file(file, folder) for file in files]
    shared = {name.stem for name in names} & {name.stem for name in own}

    def comparable(name: ImageName) -> ImageName:
        return name if name.stem in shared else name._replace(stem=_as_uploaded(name.stem))

    remedy = "Name each file exactly as its task does, with its folder."
    return match_images(list(map(comparable, names)), list(map(comparable, own)), remedy)


def _as_uploaded(stem: str) -> str:
    """Label Studio turns the spaces of a name into underscores, and drops its brackets and the like."""
    return re.sub(r"[^-\w.]", "", _UPLOAD_PREFIX.sub("", stem).replace(" ", "_"))


def regions_of(file: Path, results: list[Result]) -> list[Region]:
    """A region is one result such as `polygonlabels`, or a `polygon` and its `labels` under one id."""
    by_id = defaultdict(list)
    for number, result in enumerate(results):
        if result["type"] not in _REMARKS:
            alone = result["type"].endswith("labels") and result["type"] != "labels"
            by_id[number if alone else result.get("id", number)].append(result)
    regions = []
    for parts in by_id.values():
        shapes = [part for part in parts if part["type"] != "labels"] or parts
        draw = _SHAPES.get(shapes[0]["type"].removesuffix("labels"))
        if draw is None:
            raise GeoprepError(
                f"{file.name} has a region of the type {shapes[0]['type']}, and masks are drawn only from "
                f"{listing(_SHAPES)}. Remove such regions from the export."
            )
        names = {
            name for part in parts if part["type"].endswith("labels") for name in part["value"].get(part["type"], [])
        }
        if len(names) != 1:
            raise GeoprepError(
                f"A {shapes[0]['type']} region of {file.name} has {listing(sorted(names)) or 'no label'}, and a pixel "
                "takes exactly one class. Give it one label."
            )
        regions.append(Region(names.pop(), functools.partial(draw, shapes[0]["value"])))
    return regions


def _collection(pictures: list[Entry], results: dict[Path, list[Result]], background: str | None) -> Collection:
    regions = {file: regions_of(file, found) for file, found in results.items()}
    classes = DrawnClasses.of((region for found in regions.values() for region in found), background)
    skipped: Counter[str] = Counter()

    def annotated(entry: Entry) -> Entry:
        drawn = [result for result in results[entry.image] if result["type"] not in _REMARKS]
        region_ids, tags = {result.get("id") for result in drawn} - {None}, dict[str, bool]()
        for result in results[entry.image]:
            if result["type"] in _CHOICES and result.get("id") not in region_ids:
                chosen = result["value"][result["type"]]  # in a hierarchy, each is a path
                tags |= {choice if isinstance(choice, str) else " > ".join(choice): True for choice in chosen}
            elif result["type"] in _REMARKS:
                skipped[result["type"]] += 1
        sized = (result for result in drawn if "original_height" in result)
        shape = next(((result["original_height"], result["original_width"]) for result in sized), None)
        return replace(entry, tags=tags, mask=classes.drawing(entry.image.name, shape, regions[entry.image]))

    entries = [annotated(entry) if entry.image in results else entry for entry in pictures]
    most_choices = max(len(entry.tags or {}) for entry in entries)
    if most_choices == 0 or (most_choices == 1 and not classes.names):  # one choice each is a label
        entries = [replace(entry, label=next(iter(entry.tags or {}), ""), tags=None) for entry in entries]
    notes = [f"{count} results of the type {kind} were left out." for kind, count in skipped.items()]
    return Collection(entries, classes.class_map, notes=notes + classes.notes)
