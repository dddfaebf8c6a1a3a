"""Multi-label tables, as PanCam data sets have them: a column of tags, or a column of 0 and 1 for each tag."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.naming import meaning_of
from geoprep.labels.class_maps import ClassMap
from geoprep.labels.image_names import NO_MATCH, ImageName, match_images
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.reading import read_table
from geoprep.tables.table import Table, column_key

_NAME_COLUMNS = ("file_id", "image", "filename", "file", "image_name", "image_id", "product_id", "name", "id")
_TRUTHS = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False, "": False}


def with_tags(collection: Collection, folder: Path, source: Path) -> Collection:
    """The table's columns `split` and `group` take the place of what the folders say."""
    table = read_table(source, expect=_NAME_COLUMNS)
    key, split, group = table.find(*_NAME_COLUMNS), table.find("split"), table.find("group", "sol")
    if key is None:
        raise GeoprepError(f"{source} has no column of image names. Its columns are: {listing(table.columns)}.")
    splits, groups = (table.text(column).tolist() if column else [""] * len(table) for column in (split, group))
    parts = {text: meaning_of(text).part for text in splits}
    if unknown := [text for text, part in parts.items() if text and not part]:
        raise GeoprepError(f"The split of {source} has {listing(unknown, 4)}. Write train, val or test, or nothing.")
    names = [ImageName.of(text, own) for text, own in zip(table.text(key).tolist(), groups, strict=True)]
    entries, lone = list(collection.entries), []
    files = [ImageName.of_file(entry.image, folder) for entry in entries]
    matches = match_images(names, files, f"Put each image's folder in its name in {source}.")
    if all(index == NO_MATCH for index in matches):
        shown = [name.text for name in names[:1]]
        raise GeoprepError(f"No name in {source} (such as {shown}) is an image's ({entries[0].image.name}).")
    for name, index, tags, part, own in zip(
        names, matches, _tags(table, {key, split, group}), splits, groups, strict=True
    ):
        if index == NO_MATCH:
            lone.append(name.text)
            continue
        entry = entries[index]
        earlier = {tag: True for tag, present in (entry.tags or {}).items() if present}  # there may be a row for each
        entries[index] = replace(entry, tags=tags | earlier, part=parts[part] or entry.part, group=own or entry.group)
    return replace(collection, entries=entries, dropped=collection.dropped | {"label without an image": lone})


def _tags(table: Table, used: set[str | None]) -> list[dict[str, bool]]:
    listed = table.find("tags", "labels", "label", "classes", "class")
    if listed:
        cells = (re.split("[,;|]", cell.strip("[]")) for cell in table.text(listed).tolist())
        return [{tag: True for part in cell if (tag := part.strip(" '\""))} for cell in cells]
    columns = {name: np.strings.lower(table.text(name)).tolist() for name in table.columns if name not in used}
    flags = {name: cells for name, cells in columns.items() if set(cells) <= _TRUTHS.keys()}
    if not flags:
        raise GeoprepError(f"{table.name} has no column called tags or label, and no columns of 0 and 1.")
    return [{name: _TRUTHS[cells[row]] for name, cells in flags.items()} for row in range(len(table))]


def encode_tags(entries: list[Entry], class_map: ClassMap | None) -> tuple[list[str], np.ndarray]:
    """The tags' names, and int8 (sample, tag). Spellings that differ in case or punctuation are one tag."""
    spellings = {column_key(tag): tag for entry in reversed(entries) for tag in entry.tags or {}}
    names = [spellings[key] for key in sorted(spellings)]
    places = {key: place for place, key in enumerate(sorted(spellings))}
    if class_map:
        names = list(class_map.legend.names)
        places = {
            column_key(key): int(class_map.legend.indices(np.array(code))) for key, code in class_map.targets.items()
        }
        missing = {
            tag: sum(tag in (e.tags or {}) for e in entries) for key, tag in spellings.items() if key not in places
        }
        if missing:
            raise class_map.missing_error("The table of tags", missing, "images")
    values = np.zeros((len(entries), len(names) + 1), np.int8)  # the last column takes those that are ignored
    for row, entry in zip(values, entries, strict=True):
        row[[places[column_key(tag)] for tag, present in (entry.tags or {}).items() if present]] = 1
        row[:] = -1 if entry.tags is None else row
    return names, values[:, :-1]
