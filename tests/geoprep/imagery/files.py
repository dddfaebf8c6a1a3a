from pathlib import Path

import numpy as np
from PIL import Image

HALVES = np.tile(np.repeat([0, 1], 4), (8, 1)).astype("uint8")
PHOTO = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype="uint8")


def save(path, pixels=HALVES, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def by_id(store, name):
    return dict(zip(store["id"].tolist(), store[name], strict=True))
