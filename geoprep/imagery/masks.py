"""Masks of camera images: index or colour files, turned into a class map's codes."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from geoprep.imagery.entries import Entry
from geoprep.imagery.files import corrupt_error, opened_image
from geoprep.labels.class_maps import ClassMap
from geoprep.labels.legend import IGNORED_PIXEL, UNLABELLED, Legend, name_key
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.workers import Workers

_COLOR = 1 << 24  # added to a packed colour, to tell it from an index
_LOSSY = ("JPEG", "MPO")
_FLAT_COLORS = 32
_FLAT_SHARE = 0.7  # of a mask's pixels equal their neighbour
_SAMPLED_FILES = 8
_FEWEST_SPECKS = 6
_JPEG_NOISE = ((5, 12), (17, 2))  # no square of this side is everywhere farther than this from black or white


def pixels_of(path: Path) -> np.ndarray:
    return _decoded(path, colors=False)[1]


def _decoded(path: Path, colors: bool) -> tuple[Image.Image, np.ndarray]:
    try:
        with opened_image(path) as image:
            if image.mode in ("RGB", "RGBA") or (colors and image.mode == "P"):
                return image, np.asarray(image.convert("RGB"))
            return image, np.asarray(image.getchannel(0) if image.mode == "LA" else image)
    except OSError, SyntaxError:
        raise corrupt_error(path) from None


def looks_like_mask(path: Path) -> bool:
    """Whether a file holds a few flat colours, as no photo does."""
    return bool(_flat_colors(path))


def look_like_masks(paths: Sequence[Path]) -> bool:
    """Whether a sample of these files all do, and are more than blank frames."""
    most = 0
    for path in paths[:: math.ceil(len(paths) / _SAMPLED_FILES)]:
        if (colors := _flat_colors(path)) == 0:
            return False
        most = max(most, colors or 0)
    return most > 1


def _flat_colors(path: Path) -> int | None:
    """How many colours a mask has; 0 for any other image, and None for a corrupt file."""
    try:
        with opened_image(path) as image:
            if image.format in _LOSSY:
                image.draft("RGB", (256, 256))
                bands = np.asarray(image.convert("RGB"))
                if ((bands > 16) & (bands < 240)).mean() > 0.1:  # only saturated colours outlast a JPEG
                    return 0
                pixels = _packed(bands >= 128)
            else:
                pixels = _packed(np.asarray(image if len(image.getbands()) == 1 else image.convert("RGB")))
    except OSError, SyntaxError:
        return None
    count = len(np.unique(pixels))
    is_flat = np.count_nonzero(pixels[:, 1:] == pixels[:, :-1]) >= _FLAT_SHARE * pixels[:, 1:].size
    return count if count <= (_FLAT_COLORS if is_flat else _FEWEST_SPECKS) else 0


def mask_pixels(path: Path, colors: bool = False) -> np.ndarray:
    """Whole numbers or colours, as they were before any lossy compression."""
    image, pixels = _decoded(path, colors)
    if image.format in _LOSSY:
        return _black_and_white(path, pixels)
    if image.mode in ("LA", "RGBA") and (pixels == pixels[0, 0]).all() and np.ptp(np.asarray(image)[..., -1]):
        raise GeoprepError(f"{path} has one colour, and its shapes only in alpha. Save it as indices or colours.")
    if pixels.dtype.kind == "f":
        pixels = np.where(np.abs(pixels) < 2**31, pixels, -1)  # NaN and 3.4e38 are fill
        if (pixels != np.rint(pixels)).any():
            raise GeoprepError(f"{path} holds fractions. A mask holds whole numbers, and 255 where unknown.")
        return pixels.astype(np.int32)
    return pixels.astype(np.uint8) if pixels.dtype == bool else pixels


def _black_and_white(path: Path, pixels: np.ndarray) -> np.ndarray:
    """JPEG only frays the edges of such a mask. In any other, a class cannot be told from the noise."""
    import cv2  # slow to load

    bands = np.atleast_3d(pixels)
    restored = np.where(bands.mean(axis=2) >= 128, np.uint8(255), np.uint8(0))
    error = np.abs(bands.astype(np.int16) - restored[..., None]).max(axis=2).astype(np.uint8)
    third_level = any(cv2.erode(error, np.ones((side, side), np.uint8)).max() > most for side, most in _JPEG_NOISE)
    if third_level or (error.any() and not restored.any()):
        raise GeoprepError(
            f"{path} is a JPEG that is not black and white, so compression has blended its classes. Export the masks "
            "as PNG."
        )
    return restored


def _packed(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    red, green, blue = pixels.astype(np.int32).transpose(2, 0, 1)
    return _COLOR | red << 16 | green << 8 | blue


def _unblended_counts(path: Path) -> dict[int, int]:
    """Refuses a mask that was smoothed or once a JPEG: most of its values then occur only as specks along edges."""
    raw = _packed(mask_pixels(path))
    counts = _counts(raw)
    if len(counts) > _FEWEST_SPECKS:
        inner = raw[:-1, :-1]
        flat = _counts(inner[(inner == raw[1:, :-1]) & (inner == raw[:-1, 1:])])
        specks = [count for code, count in counts.items() if flat.get(code, 0) < count / 5]
        if len(specks) >= max(_FEWEST_SPECKS, len(counts) / 2) and sum(specks) < raw.size / 2:
            raise GeoprepError(
                f"{path} holds {len(counts)} values, most of them only along edges, as if blended or once a JPEG. "
                "Export it without smoothing, or say what each value means with --classes."
            )
    return counts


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


def chained(own: ClassMap, given: ClassMap, by_code: bool) -> ClassMap:
    """A user's map over a layout's own classes, which it names; `by_code` if the files hold codes that it may give."""
    named = {name_key(name): code for name, code in zip(given.legend.names, given.legend.values, strict=True)}
    known, targets = {**({} if by_code else named), **given.targets}, {}
    for code, name in zip(own.legend.values, own.legend.names, strict=True):
        spellings = (name_key(name), str(code)) if by_code else (name_key(name),)
        key = next((key for key in spellings if key in known), None)
        if key is None:
            raise GeoprepError(f"The class map {given.name} lacks {name!r}. Add a row; an empty target ignores it.")
        targets[str(code)] = known[key]
    return replace(given, targets=targets)


def own_classes(entries: Sequence[Entry], pool: Workers) -> ClassMap:
    """The indices or colours that the masks hold. 255 is ignored, unless it is the last of even steps from 0."""
    totals: Counter[int] = Counter()
    for counts in pool.in_order(_unblended_counts, [entry.mask for entry in entries if isinstance(entry.mask, Path)]):
        totals.update({raw: count for raw, count in counts.items() if not _is_fill(raw)})
        if len(totals) > IGNORED_PIXEL:
            raise GeoprepError("The masks hold over 255 values, as if saved as JPEG or blended. Save them as PNG.")
    indexed = all(_spellings(raw)[-1][0] != "#" for raw in totals)
    if not indexed:
        names = sorted({_spellings(raw)[0] for raw in totals})
        legend = Legend.of(names, None, [name if name.startswith("#") else "" for name in names])
    else:
        codes = {int(_spellings(raw)[-1]) for raw in totals}
        codes = codes if _spans_the_greys(codes) else codes - {IGNORED_PIXEL}
        names = [str(code) for code in sorted(codes)]
        legend = Legend.of(names, sorted(codes) if max(codes, default=0) < IGNORED_PIXEL else None)
    return ClassMap("of the masks' own values", legend, dict(zip(names, legend.values, strict=True)))


def _is_fill(raw: int) -> bool:
    return raw < 0 or raw in (2**16 - 1, 2**31 - 1)


def _spans_the_greys(codes: set[int]) -> bool:
    """As 0, 128 and 255 do, which were chosen to be seen."""
    steps = np.linspace(0, IGNORED_PIXEL, len(codes))
    return 2 <= len(codes) <= _FLAT_COLORS and bool(np.abs(sorted(codes) - steps).max() < 1)


def read_mask(entry: Entry, class_map: ClassMap, image_shape: tuple[int, int]) -> np.ndarray:
    assert entry.mask
    colors = all(source.startswith("#") for source in class_map.targets)
    raw = _packed(mask_pixels(entry.mask, colors)) if isinstance(entry.mask, Path) else entry.mask(image_shape)
    counts = _counts(raw)
    targets = {str(code): UNLABELLED for code in counts if _is_fill(code)}
    targets |= {str(IGNORED_PIXEL): UNLABELLED, **class_map.targets}
    if colors:  # black and white may have been saved in one band
        targets |= {str(grey): targets[color] for grey, color in ((0, "#000000"), (255, "#ffffff")) if color in targets}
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
