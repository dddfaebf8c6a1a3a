"""Find and decode image files."""

import os
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
MOST_IMAGE_SIDE = 4096  # in a store
MOST_IMAGE_PIXELS = 150_000_000  # in a file
MASK_FOLDERS = ("masks", "mask", "labels", "annotations")
DEPTH_FOLDERS = ("depth", "depths")
_EXTENSION = re.compile("(" + "|".join(map(re.escape, IMAGE_SUFFIXES)) + ")$")


def image_key(name: str) -> str:
    """A name without its folders, extension or letter case.

    >>> image_key("dive/PR_001.PNG"), image_key("npz6.10")
    ('pr_001', 'npz6.10')
    """
    return _EXTENSION.sub("", name.replace("\\", "/").rpartition("/")[2].strip().casefold())


def find_images(folder: PathLike) -> list[Path]:
    """Every image below a folder, sorted, without hidden files and folders."""
    if not Path(folder).is_dir():
        raise GeoprepError(f"{folder} is not a folder. Check the path.")
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [Path(parent, name) for name in names if name.lower().endswith(IMAGE_SUFFIXES) and name[0] != "."]
    if not found:
        raise GeoprepError(f"{folder} holds no images ({listing(IMAGE_SUFFIXES)}).")
    return sorted(found)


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


def upright(path: Path, least_side: int | None = None) -> Image.Image | None:
    """An 8-bit image, turned as its EXIF says; None if the file is corrupt. JPEGs may come shrunk to `least_side`."""
    try:
        with opened_image(path) as image:
            if least_side:
                image.draft("RGB", (least_side, least_side))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
    except GeoprepError:
        raise
    except OSError, SyntaxError, ValueError:
        return None
    if image.mode.startswith("I"):
        return Image.fromarray(np.rint(np.clip(np.asarray(image) / 257, 0, 255)).astype(np.uint8))
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def squared(image: Image.Image, size: int) -> np.ndarray:
    """The whole frame as uint8 (band, size, size)."""
    return np.atleast_3d(np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=2))).transpose(
        2, 0, 1
    )


def decode(path: Path, size: int) -> np.ndarray | None:
    """RGB; None if the file is corrupt."""
    image = upright(path, size)
    return None if image is None else np.broadcast_to(squared(image, size), (3, size, size))
