"""JPEGs to squares of 100 pixels in Zarr: Pillow decodes each at a reduced size, on two threads.

Usage: python pillow_photos.py FOLDER OUT.zarr
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import zarr
from PIL import Image

SIZE = (100, 100)


def decoded(path: Path) -> Image.Image:
    with Image.open(path) as image:
        image.draft("RGB", SIZE)
        image.load()
    return image


def square(path: Path) -> np.ndarray:
    return np.asarray(decoded(path).resize(SIZE, Image.Resampling.BILINEAR)).transpose(2, 0, 1)


def store(folder: str, out: str) -> None:
    with ThreadPoolExecutor(2) as pool:
        photos = np.stack(list(pool.map(square, sorted(Path(folder).glob("*.jpg")))))
    lz4 = zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
    zarr.create_array(out, data=photos, chunks=(128, 3, *SIZE), compressors=lz4, overwrite=True)


if __name__ == "__main__":
    store(*sys.argv[1:])
