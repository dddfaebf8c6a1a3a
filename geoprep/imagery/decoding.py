"""Decode many images on threads, in order."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from geoprep.errors import listing
from geoprep.imagery.files import decode
from geoprep.progress import log, progress_bar
from geoprep.tasks import Workers

CORRUPT = "corrupt photo"
_TASK_IMAGES = 16


def decoded(paths: Sequence[Path | None], size: int, workers: Workers) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of images, and which of them exist and could be read; the others are black. Corrupt files are named."""

    def run(start: int) -> tuple[np.ndarray, np.ndarray]:
        images = [path and decode(path, size) for path in paths[start : start + _TASK_IMAGES]]
        black = np.zeros((3, size, size), np.uint8)
        return np.stack([black if image is None else image for image in images]), np.array(
            [image is not None for image in images]
        )

    corrupt: list[Path] = []
    starts = range(0, len(paths), _TASK_IMAGES)
    with progress_bar("Decoding photos", len(paths)) as advance:
        for start, (images, read) in zip(starts, workers.in_order(run, starts), strict=True):
            corrupt += [
                path for path, fine in zip(paths[start : start + len(read)], read, strict=True) if path and not fine
            ]
            advance(len(read))
            yield images, read
    if corrupt:
        log.warning("%d corrupt photo(s) were left out: %s", len(corrupt), listing(corrupt, 10))
