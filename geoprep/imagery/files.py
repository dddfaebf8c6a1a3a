"""Find and decode image files."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from geoprep.imagery.levels import DeepFrame, Extent, Levels, read_deep
from geoprep.labels.image_names import IMAGE_SUFFIXES
from geoprep.labels.image_names import image_key as image_key
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.workers import Workers

MOST_IMAGE_SIDE = 4096  # in a store
MOST_IMAGE_PIXELS = 150_000_000  # in a file
TIFF_SUFFIXES = (".tif", ".tiff")
_SHALLOW_SUFFIXES = (".jpg", ".jpeg", ".bmp", ".webp")
_READ_BYTES = 1 << 22  # libjpeg is a tenth faster with a whole file than with Pillow's 64 KB at a time
_HEADERS_A_TASK = 16


def find_files(folder: PathLike, suffixes: tuple[str, ...]) -> list[Path]:
    """Every file with one of these endings below a folder, sorted, without hidden files and folders."""
    if not Path(folder).is_dir():
        raise GeoprepError(f"{folder} is not a folder. Check the path.")
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or "zarr.json" in names:  # a link to what has been read, or a store
            folders.clear()
            continue
        seen.add(real)
        visible = (name for name in folders if not name.startswith(".") and name != "__MACOSX")
        folders[:] = sorted(visible, key=lambda name: (Path(parent, name).is_symlink(), name))
        found += [Path(parent, name) for name in names if name.lower().endswith(suffixes) and name[0] != "."]
    return sorted(found, key=lambda path: path.parts)


def find_images(folder: PathLike) -> list[Path]:
    found = find_files(folder, IMAGE_SUFFIXES)
    if not found:
        raise GeoprepError(f"{folder} holds no images ({listing(IMAGE_SUFFIXES)}).")
    return found


def require_pixels(name: object, width: int, height: int) -> None:
    if width * height > MOST_IMAGE_PIXELS:
        raise GeoprepError(f"{name} has {width:,} x {height:,} pixels; the limit is {MOST_IMAGE_PIXELS:,}. Shrink it.")


def corrupt_error(path: Path) -> GeoprepError:
    return GeoprepError(f"{path} is corrupt. Fetch it again, or move it away.")


def opened_image(path: Path) -> Image.Image:
    """Only the header has been read."""
    try:
        image = Image.open(path)
    except Image.DecompressionBombError:
        raise GeoprepError(f"{path} has more pixels than the limit of {MOST_IMAGE_PIXELS:,}. Shrink it.") from None
    require_pixels(path, *image.size)
    return image


def deep_frame(path: Path) -> DeepFrame | None:
    """A frame of more than 8 bits, turned as its EXIF says. None for any other file, and for a corrupt one."""
    if path.suffix.lower() in _SHALLOW_SUFFIXES:
        return None
    try:
        with opened_image(path) as image:
            if not _is_deep(image):
                return None
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except UnidentifiedImageError:  # Pillow knows no TIFF of doubles, or of float colour
        if path.suffix.lower() not in TIFF_SUFFIXES:
            return None
        orientation = 1
    except OSError, SyntaxError:
        return None
    frame = read_deep(path, MOST_IMAGE_PIXELS)
    if frame is None:
        return None
    return DeepFrame(_turned(frame.values, orientation), _turned(frame.gaps, orientation))


def _is_deep(image: Image.Image) -> bool:
    if image.mode.startswith(("I", "F")):
        return True
    decoding = image.tile[0].args if getattr(image, "tile", None) else None  # type: ignore[attr-defined]
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1)) > 8)
    if image.format == "PPM":
        return isinstance(decoding, tuple) and decoding[-1] > 255
    return image.format == "PNG" and ";16" in str(decoding)


def _turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """EXIF's eight orientations."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def measure_levels(paths: Sequence[Path], pool: Workers, pixel_range: Sequence[float] | None = None) -> Levels:
    """One scale for the deep frames among these files: `pixel_range`, or else what their values call for."""

    def extents_of(batch: Sequence[Path]) -> list[Extent]:
        return [extent for path in batch if (frame := deep_frame(path)) and (extent := frame.extent)]

    maybe_deep = [path for path in paths if path.suffix.lower() not in _SHALLOW_SUFFIXES]
    batches = (maybe_deep[start : start + _HEADERS_A_TASK] for start in range(0, len(maybe_deep), _HEADERS_A_TASK))
    extents = [extent for found in pool.in_order(extents_of, batches) for extent in found]
    return Levels.fixed(pixel_range, extents) if pixel_range is not None and extents else Levels.of(extents)


def upright(path: Path, least_side: int | None = None, levels: Levels | None = None) -> Image.Image | None:
    """An 8-bit image, turned as its EXIF says; None if the file is corrupt.

    JPEGs may come shrunk to `least_side`. A deep frame is scaled by `levels`, or without them by its own values.
    """
    may_be_deep = levels is None or bool(levels.ranges)
    if may_be_deep and (frame := deep_frame(path)):
        levels = levels or Levels.of([extent] if (extent := frame.extent) else [])
        return Image.fromarray(levels.scaled(frame))
    try:
        with opened_image(path) as image:
            if _is_deep(image):  # and yet it gave no values
                return None
            if least_side:
                image.draft("RGB", (least_side, least_side))
            if image.format in ("JPEG", "MPO"):
                image.decodermaxblock = _READ_BYTES  # type: ignore[attr-defined]
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    except GeoprepError:
        raise
    except OSError, SyntaxError, ValueError:
        return None
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def squared(image: Image.Image, size: int) -> np.ndarray:
    """The whole frame as uint8 (band, size, size)."""
    resized = image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=2)
    return np.atleast_3d(np.asarray(resized)).transpose(2, 0, 1)


def decode(path: Path, size: int, levels: Levels | None = None) -> np.ndarray | None:
    """RGB; None if the file is corrupt."""
    image = upright(path, size, levels)
    return None if image is None else np.broadcast_to(squared(image, size), (3, size, size))
