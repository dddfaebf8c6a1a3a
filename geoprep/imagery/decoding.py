"""Decode many images into a store."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from geoprep.imagery.files import decode
from geoprep.imagery.levels import Levels
from geoprep.runtime.errors import listing
from geoprep.runtime.progress import log
from geoprep.store.writer import Piece, StoreWriter

CORRUPT = "corrupt photo"
TASK_IMAGES = 16


def store_photos(paths: Sequence[Path | None], size: int, writer: StoreWriter, levels: Levels) -> np.ndarray:
    """Write `photo`, black where there is none. Returns which samples got one."""

    def run(files: list[Path | None]) -> Piece:
        images = [decode(path, size, levels) if path else None for path in files]
        black = np.zeros((3, size, size), np.uint8)
        stacked = np.stack([black if image is None else image for image in images])
        return np.array([image is not None for image in images]), {"photo": stacked}

    starts = range(0, len(paths), TASK_IMAGES)
    tasks = [[path and path.absolute() for path in paths[start : start + TASK_IMAGES]] for start in starts]
    stored = writer.fill("Decoding photos", run, tasks)
    name_corrupt([path for path, fine in zip(paths, stored, strict=True) if path and not fine])
    return stored


def name_corrupt(paths: Sequence[Path]) -> None:
    if paths:
        log.warning("%d corrupt photo(s) were left out: %s", len(paths), listing(paths, 10))
