"""Label Studio's JSON exports: brush and polygon regions as masks, and choices as labels or tags."""

import functools
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import shapely

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import find_images, image_key, require_pixels
from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import IGNORED_PIXEL, Legend, name_key
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.json_files import read_json

_REGIONS = ("brushlabels", "polygonlabels")
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")
Region = tuple[dict[str, Any], int]  # with its code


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


def draw(name: str, regions: list[Region], background: int) -> np.ndarray:
    """Later regions cover earlier ones. A polygon takes the pixels whose centres it holds."""
    try:
        height, width = regions[0][0]["original_height"], regions[0][0]["original_width"]
        require_pixels(name, width, height)
        codes = np.full((height, width), background, np.uint8)
        for region, code in regions:
            if "rle" in region["value"]:
                codes[decode_rle(region["value"]["rle"], 4 * codes.size).reshape(height, width, 4)[..., 3] > 127] = code
                continue
            corners = np.array(region["value"]["points"]) * (width, height) / 100
            left, top = corners.min(axis=0).clip(0).astype(int)
            right, bottom = corners.max(axis=0).astype(int) + 1
            part = codes[top:bottom, left:right]
            row, column = np.indices(part.shape) + 0.5
            part[shapely.contains_xy(shapely.Polygon(corners), column + left, row + top)] = code
    except (KeyError, ValueError) as error:
        raise GeoprepError(f"A region of {name} cannot be read ({error}). Export the project again as JSON.") from None
    return codes


def read_label_studio(folder: Path, export: Path, background: str | None) -> Collection:
    """Each task's last annotation counts, unless another is marked as the ground truth."""
    tasks, files = read_json(export), find_images(folder)
    if not isinstance(tasks, list) or not all(isinstance(task, dict) and "data" in task for task in tasks):
        raise GeoprepError(f"{export} is not a Label Studio export. Export in the format JSON, not JSON-MIN.")
    bare = Counter(_UPLOAD_PREFIX.sub("", image_key(file.name)) for file in files)
    named = {key: file for file in files if bare[key := _UPLOAD_PREFIX.sub("", image_key(file.name))] == 1}
    named |= {image_key(file.name): file for file in files}
    results, lone = dict[Path, list[dict[str, Any]]](), []
    for task in tasks:
        texts = [text for text in (task.get("file_upload"), *task["data"].values()) if isinstance(text, str)]
        keys = [image_key(unquote(text).replace("?d=", "/").partition("?")[0]) for text in texts]
        file = next(
            (named[key] for key in (*keys, *(_UPLOAD_PREFIX.sub("", key) for key in keys)) if key in named), None
        )
        done = [annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled")]
        if file is None:
            lone += keys[:1]
        elif done:
            results[file] = max(reversed(done), key=lambda annotation: bool(annotation.get("ground_truth")))["result"]
    if not results:
        raise GeoprepError(
            f"No annotated task of {export} ({listing(lone, 3)}) names an image such as {files[0].name}."
        )
    return _collection(files, results, background, lone)


def _collection(
    files: list[Path], results: dict[Path, list[dict[str, Any]]], background: str | None, lone: list[str]
) -> Collection:
    def label(item: dict[str, Any]) -> str | None:
        return next((names[0] for kind in _REGIONS if (names := item["value"].get(kind))), None)

    items = [item for result in results.values() for item in result if "value" in item]
    drawn = sorted({name for item in items if (name := label(item))})
    names = list(dict.fromkeys([background, *drawn] if background and drawn else drawn))
    skipped = Counter(item["type"] for item in items if not label(item) and item["type"] != "choices")
    entries = []
    for file in files:
        result = [item for item in results.get(file, []) if "value" in item]
        regions = [(item, names.index(name)) for item in result if (name := label(item))]
        tags = {choice: True for item in result for choice in item["value"].get("choices", [])}
        mask = functools.partial(draw, file.name, regions, 0 if background else IGNORED_PIXEL) if regions else None
        entries.append(Entry(file, tags=tags if file in results else None, mask=mask))
    if max(len(entry.tags or {}) for entry in entries) <= (0 if names else 1):  # one choice each is a label
        entries = [replace(entry, label=next(iter(entry.tags or {}), ""), tags=None) for entry in entries]
    codes = {str(code): code for code in range(len(names))} | {name_key(name): code for code, name in enumerate(names)}
    notes = [f"{count} results of the type {kind} were left out." for kind, count in skipped.items()]
    classes = ClassMap("of the export", Legend.of(names), codes) if names else None
    return Collection(entries, classes, dropped={"label without an image": lone}, notes=notes)
