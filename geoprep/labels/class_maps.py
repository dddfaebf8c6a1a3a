"""Class maps: from the codes or names in a source to the classes that a model learns."""

import csv
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from geoprep.labels.legend import NO_CODE, UNLABELLED, Legend, name_key
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.parts import split_part
from geoprep.runtime.paths import as_path

_PRESETS = Path(__file__).with_name("presets")
_LARGEST_TARGET = 32767


@dataclass(frozen=True)
class ClassMap:
    name: str
    legend: Legend
    targets: Mapping[str, int]  # by `name_key` of the source; UNLABELLED is "ignore"

    def missing_error(self, source: str, counts: Mapping[str, int], unit: str) -> GeoprepError:
        missing = listing(f"{code} ({count:,} {unit})" for code, count in counts.items())
        return GeoprepError(
            f"{source} has classes that the class map {self.name} lacks: {missing}. "
            "Add a row for each; leave its target empty to ignore it."
        )


def presets() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.csv"))


def load_class_map(classes: PathLike) -> ClassMap:
    """A preset, or a table with the columns source, target, name and optionally color."""
    name = os.fspath(classes)
    if name.lower() in presets():
        _, *rows = csv.reader((_PRESETS / f"{name.lower()}.csv").read_text("utf-8").splitlines())
        return _class_map(name, *map(list, zip(*rows, strict=True)))
    if not as_path(split_part(name)[0]).exists():
        raise GeoprepError(f"--classes {name} is neither a file nor a preset ({listing(presets())}).")
    from geoprep.tables.reading import read_table  # pandas is slow to load
    from geoprep.tables.totals import total_rows

    table = read_table(name, ["source", "target"], shape=None, fits=lambda sheet: bool(sheet.find("source")))
    # "Total" with no target is a row of the map: it ignores a column of that name.
    sums = total_rows(table) & (table.text(table.column("target")) != "")
    table = replace(table, frame=table.frame[~sums])
    sources, targets = (table.text(table.column(column)).tolist() for column in ("source", "target"))
    names, colors = (
        table.text(column).tolist() if column else [""] * len(table)
        for column in (table.find("name"), table.find("color", "colour"))
    )
    return _class_map(name, sources, targets, names, colors)


def _class_map(name: str, sources: list[str], targets: list[str], names: list[str], colors: list[str]) -> ClassMap:
    codes = _target_codes(name, sources, [name_key(target) for target in targets], names)
    mapping: dict[str, int] = {}
    named: dict[int, str] = {}
    colored: dict[int, str] = {}
    for source, target, code, label, color in zip(sources, targets, codes, names, colors, strict=True):
        if not source and target:
            raise GeoprepError(f"{name} has a row with the target {target!r} and no source. Fill it in or delete it.")
        if mapping.setdefault(name_key(source), code) != code:
            raise GeoprepError(f"{name} sends {source!r} to two targets. Keep one row for it.")
        if color and not re.fullmatch(r"#?[0-9a-fA-F]{6}", color):
            raise GeoprepError(f"{name} has the colour {color!r}. Write colours like #1b9e77.")
        if code == UNLABELLED:
            continue
        if label and name_key(named.setdefault(code, label)) != name_key(label):
            raise GeoprepError(f"{name} calls target {target} both {named[code]!r} and {label!r}. Give it one name.")
        if color:
            colored.setdefault(code, "#" + color.lstrip("#").lower())
    values = sorted(set(codes) - {UNLABELLED})
    labels = [named.get(code, _target_name(targets[codes.index(code)])) for code in values]
    if not values or len({name_key(label) for label in labels}) < len(labels):
        raise GeoprepError(f"{name} must have at least one target, and a different name for each.")
    return ClassMap(name, Legend.of(labels, values, [colored.get(code, "") for code in values]), mapping)


def _target_name(target: str) -> str:
    return name_key(target) if name_key(target).isdigit() else target


def _target_codes(name: str, sources: list[str], targets: list[str], names: list[str]) -> list[int]:
    """Whole-number targets are the codes themselves; worded ones are numbered as they appear."""
    numbers = [target for target in targets if re.fullmatch(r"-?\d+", target)]
    words = [target for target in targets if target not in NO_CODE and not re.fullmatch(r"-?\d+", target)]
    if numbers and words:
        raise GeoprepError(
            f"{name} has both numbers and words as targets, such as {numbers[0]} and {words[0]!r}. Use whole numbers "
            "throughout or names throughout, and leave a target empty to ignore its source."
        )
    for target in numbers:
        if not 0 <= int(target) <= _LARGEST_TARGET:
            raise GeoprepError(f"{name} has the target {target}. Use 0 to {_LARGEST_TARGET}, or nothing to ignore.")
    if numbers:
        return [UNLABELLED if target in NO_CODE else int(target) for target in targets]
    # Among words, NA can be a class. It is one where a row names it or keeps it.
    meant = {t for s, t, n in zip(sources, targets, names, strict=True) if t == "na" and (n or name_key(s) == t)}
    if "na" in targets and not meant:
        raise GeoprepError(f"{name} has the target NA. Leave it empty to ignore its source, or give that class a name.")
    distinct = [target for target in dict.fromkeys(targets) if target not in NO_CODE or target in meant]
    return [distinct.index(target) if target in distinct else UNLABELLED for target in targets]
