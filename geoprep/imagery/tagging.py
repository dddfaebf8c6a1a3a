"""Multi-label tables, as PanCam data sets have them: a column of tags, or a column of 0 and 1 for each tag."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from geoprep.imagery.entries import Collection, Entry
from geoprep.imagery.files import image_key
from geoprep.labels.class_maps import ClassMap
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.tables.reading import read_table
from geoprep.tables.table import Table, column_key

_NAME_COLUMNS = ("file_id", "image", "filename", "file", "image_name", "image_id", "product_id", "name", "id")
_TRUTHS = {"1": True, "true": True, "yes": True, "x": True, "0": False, "false": False, "no": False, "": False}


def only_file(folder: Path, suffixes: tuple[str, ...], what: str) -> Path:
    found = sorted(path for path in folder.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")
    if len(found) != 1:
        raise GeoprepError(
            f"{folder} must hold one {what}, and holds {listing(found) or 'none'}. Name it with --labels."
        )
    return found[0]


def with_tags(collection: Collection, source: Path) -> Collection:
    table = read_table(source, expect=_NAME_COLUMNS)
    key = table.find(*_NAME_COLUMNS)
    split = table.find("split")
    group = table.find("group", "sol")
    if key is None:
        raise GeoprepError(f"{source} has no column of image names. Its columns are: {listing(table.columns)}.")
    names, rows = table.text(key).tolist(), dict[str, tuple[dict[str, bool], str, str]]()
    splits, groups = (table.text(column).tolist() if column else [""] * len(table) for column in (split, group))
    for name, tags, part, own in zip(names, _tags(table, {key, split, group}), splits, groups, strict=True):
        earlier = rows.get(image_key(name), ({}, "", ""))[0]  # a table may have a row for each tag
        rows[image_key(name)] = (tags | {tag: True for tag, present in earlier.items() if present}, part, own)

    def tagged(entry: Entry) -> Entry:
        tags, part, own = rows.get(image_key(entry.image.name), (None, "", ""))
        return replace(entry, tags=tags, test=part.lower() == "test", group=own or entry.group)

    entries = list(map(tagged, collection.entries))
    present = {image_key(e.image.name) for e in collection.entries}
    if all(entry.tags is None for entry in entries):
        raise GeoprepError(f"No name in {source} (such as {names[:1]}) is an image's ({entries[0].image.name}).")
    lone = [name for name in names if image_key(name) not in present]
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
