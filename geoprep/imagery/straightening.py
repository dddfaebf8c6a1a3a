"""Write a fisheye file again, straightened, with the values that it had."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from geoprep.imagery.files import TIFF_SUFFIXES, corrupt_error, deep_frame, opened_image
from geoprep.imagery.lenses import Lens, table_for_file
from geoprep.imagery.levels import DeepFrame, Levels
from geoprep.imagery.masks import mask_pixels
from geoprep.runtime.errors import GeoprepError

_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")
_SIXTEEN_BIT_SUFFIXES = (".png", ".pgm", ".ppm", *TIFF_SUFFIXES)


def only_black_and_white(masks: Iterable[Path]) -> bool:
    """In such masks 255 is a class, so it cannot also mark what lies outside the lens."""
    values: set[int] = set()
    for path in masks:
        values.update(np.unique(mask_pixels(path)).tolist())
        if not values <= {0, 255}:
            return False
    return values == {0, 255}


def straighten_codes(lens: Lens, source: Path, target: Path, black_outside: bool = False) -> None:
    """A mask or a depth map, which is never blended. Outside the lens it gets its type's highest value."""
    try:
        with opened_image(source) as image:
            codes = np.asarray(image.convert("L") if image.mode == "1" else image)
            palette = image.getpalette() if image.mode == "P" else None
    except OSError, SyntaxError:
        raise corrupt_error(source) from None
    lossy = target.suffix.lower() in _LOSSY_SUFFIXES
    if lossy and source.suffix.lower() not in _LOSSY_SUFFIXES:
        raise GeoprepError(f"{source} holds codes, which {target.suffix} would blend. End -o with {source.suffix}.")
    highest = np.iinfo(codes.dtype).max if codes.dtype.kind in "iu" else np.inf
    table = table_for_file(source, lens, *codes.shape[:2])
    straight = Image.fromarray(table.mask(codes, 0 if black_outside else highest))
    if palette:
        straight.putpalette([*palette, *[0] * 768][:768])
    straight.save(target, None, **({"quality": 100, "lossless": True} if lossy else {}))


def straighten_photo(lens: Lens, source: Path, target: Path) -> None:
    if frame := deep_frame(source):
        _write(target, _straight_deep(lens, source, frame, target.suffix.lower()))
        return
    try:
        with opened_image(source) as image:
            has_palette = image.mode == "P"
    except OSError, SyntaxError:
        raise corrupt_error(source) from None
    if has_palette:
        straighten_codes(lens, source, target)
        return
    pixels = cv2.imdecode(np.fromfile(source, np.uint8), cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise corrupt_error(source)
    _write(target, table_for_file(source, lens, *pixels.shape[:2]).image(pixels))


def _straight_deep(lens: Lens, source: Path, frame: DeepFrame, suffix: str) -> np.ndarray:
    """In OpenCV's order of bands. Values are kept where the format can hold them, and otherwise scaled to 8 bits."""
    table, extent = table_for_file(source, lens, *frame.values.shape[:2]), frame.extent
    counts = frame.values.dtype.kind == "u"
    if suffix in TIFF_SUFFIXES and (not counts or frame.gaps.any()):
        straight = table.image(np.where(frame.gaps, np.float32(np.nan), frame.values))
        straight[table.outside] = np.nan
    elif counts and suffix in _SIXTEEN_BIT_SUFFIXES:
        straight = table.image(np.where(frame.gaps, 0, frame.values))
    else:
        straight = table.image(Levels.of([extent] if extent else []).scaled(frame))
    return straight[..., ::-1] if straight.ndim == 3 else straight


def _write(target: Path, pixels: np.ndarray) -> None:
    target.write_bytes(cv2.imencode(target.suffix, pixels)[1].tobytes())
