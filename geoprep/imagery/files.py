"""Find and decode image files."""

import os
import re
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from geoprep.arguments import PathLike
from geoprep.errors import GeoprepError, listing

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
MOST_IMAGE_SIDE = 4096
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


def decode(path: Path, size: int) -> np.ndarray | None:
    """The whole frame, upright, as uint8 RGB (3, size, size). None if the file is corrupt."""
    try:
        with Image.open(path) as image:
            image.draft("RGB", (size, size))  # JPEGs decode at a half, a quarter or an eighth of their size
            ImageOps.exif_transpose(image, in_place=True)
            deep = image.mode.startswith("I")
            pixels = (
                Image.fromarray(np.rint(np.clip(np.asarray(image) / 257, 0, 255)).astype(np.uint8)) if deep else image
            )
            small = pixels.convert("RGB").resize((size, size), Image.Resampling.BILINEAR, reducing_gap=2)
    except Image.DecompressionBombError as error:
        raise GeoprepError(f"{path} is too large: {error}") from None
    except (OSError, SyntaxError, ValueError):
        return None
    return np.asarray(small).transpose(2, 0, 1)
