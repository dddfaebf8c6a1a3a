"""Masks of camera images: index or colour files, turned into a class map's codes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from geoprep.imagery.entries import Entry
from geoprep.imagery.files import corrupt_error, opened_image
from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import IGNORED_PIXEL, UNLABELLED, Legend, name_key
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.workers import Workers

_COLOR = 1 << 24  # added to a packed colour, to tell it from an index


def pixels_of(path: Path, colors: bool = False) -> np.ndarray:
    try:
        with opened_image(path) as image:
            rgb = image.mode in ("RGB", "RGBA") or (colors and image.mode == "P")
            return np.asarray(image.convert("RGB") if rgb else image.getchannel(0) if image.mode == "LA" else image)
    except OSError, SyntaxError:
        raise corrupt_error(path) from None


def _raw(entry: Entry, colors: bool) -> np.ndarray:
    assert entry.mask
    pixels = pixels_of(entry.mask, colors) if isinstance(entry.mask, Path) else entry.mask()
    if pixels.ndim == 2:
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    red, green, blue = pixels.astype(np.int32).transpose(2, 0, 1)
    return _COLOR | red << 16 | green << 8 | blue


def _counts(raw: np.ndarray) -> dict[int, int]:
    if raw.dtype == np.uint8:
        return {code: count for code, count in enumerate(np.bincount(raw.ravel()).tolist()) if count}
    codes, counts = np.unique(raw, return_counts=True)
    return dict(zip(map(int, codes), counts.tolist(), strict=True))


def _spellings(raw: int) -> list[str]:
    """A grey may be an index that was saved in colour."""
    if raw < _COLOR:
        return [str(raw)]
    return [f"#{raw - _COLOR:06x}", *([str(raw & 255)] if (raw - _COLOR) % 0x010101 == 0 else [])]


def with_plain_colors(class_map: ClassMap) -> ClassMap:
    """Sources such as `0 0 255` or `(0, 0, 255)` become `#0000ff`."""

    def plain(source: str) -> str:
        triple = re.fullmatch(r"\D*(\d{1,3})[ ,;]+(\d{1,3})[ ,;]+(\d{1,3})\W*", source)
        return "#{:02x}{:02x}{:02x}".format(*map(int, triple.groups())) if triple else source

    if max(class_map.legend.values) >= IGNORED_PIXEL:
        raise GeoprepError(f"Masks hold codes up to 254, and {class_map.name} has {max(class_map.legend.values)}.")
    return replace(class_map, targets={plain(source): target for source, target in class_map.targets.items()})


def chained(own: ClassMap, given: ClassMap) -> ClassMap:
    """A user's map over a layout's own classes, which it may name by name or by code."""
    targets = {}
    for code, name in zip(own.legend.values, own.legend.names, strict=True):
        key = next((key for key in (name_key(name), str(code)) if key in given.targets), None)
        if key is None:
            raise GeoprepError(f"The class map {given.name} lacks {name!r}. Add a row; an empty target ignores it.")
        targets[str(code)] = given.targets[key]
    return replace(given, targets=targets)


def own_classes(entries: Sequence[Entry], pool: Workers) -> ClassMap:
    """The indices or colours that the masks hold. 255 is ignored, unless it is all that there is besides 0."""
    totals: Counter[int] = Counter()
    for counts in pool.in_order(lambda entry: _counts(_raw(entry, False)), [entry for entry in entries if entry.mask]):
        totals.update(counts)
        if len(totals) > IGNORED_PIXEL:
            raise GeoprepError("The masks hold over 255 values, as if saved as JPEG or blended. Save them as PNG.")
    indexed = all(_spellings(raw)[-1][0] != "#" for raw in totals)
    if not indexed:
        names = sorted({_spellings(raw)[0] for raw in totals})
        legend = Legend.of(names, None, [name * name.startswith("#") for name in names])
    else:
        codes = {int(_spellings(raw)[-1]) for raw in totals}
        codes = codes if codes == {0, IGNORED_PIXEL} else codes - {IGNORED_PIXEL}
        names = [str(code) for code in sorted(codes)]
        legend = Legend.of(names, sorted(codes) if max(codes, default=0) < IGNORED_PIXEL else None)
    return ClassMap("of the masks' own values", legend, dict(zip(names, legend.values, strict=True)))


def read_mask(entry: Entry, class_map: ClassMap) -> np.ndarray:
    raw = _raw(entry, colors=all(source.startswith("#") for source in class_map.targets))
    targets, counts = {str(IGNORED_PIXEL): UNLABELLED, **class_map.targets}, _counts(raw)
    found = {code: next((targets[key] for key in _spellings(code) if key in targets), None) for code in counts}
    missing = {_spellings(code)[0]: counts[code] for code, target in found.items() if target is None}
    if missing:
        raise class_map.missing_error(str(entry.mask), missing, "pixels")
    table = np.array([IGNORED_PIXEL if target == UNLABELLED else target for target in found.values()], np.uint8)
    return (
        table[np.searchsorted(list(found), np.arange(256)).clip(max=len(table) - 1)][raw]
        if raw.dtype == np.uint8
        else table[np.searchsorted(list(found), raw)]
    )
