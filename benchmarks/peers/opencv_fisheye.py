"""An equal-area lens of 180 degrees straightened to 120, with a `cv2.remap` table that is made once.

Usage: python opencv_fisheye.py FOLDER OUT_FOLDER float|fixed
"""

import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

TABLES = ("float", "fixed")


@functools.cache
def table(height: int, width: int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """For the centred square of a frame that is wider than tall."""
    centre, diagonal = (height - 1) // 2, height * 2**0.5
    down, across = np.indices((height, height)) - centre
    radius = np.maximum(np.hypot(across, down), 1e-9)
    angle = np.arctan(radius * 2 * np.tan(np.radians(60)) / diagonal)
    shrink = diagonal * np.sin(angle / 2) / (2 * np.sin(np.radians(45))) / radius
    x = (centre + shrink * across + (width - height) // 2).astype(np.float32)
    y = (centre + shrink * down).astype(np.float32)
    return cv2.convertMaps(x, y, cv2.CV_16SC2) if kind == "fixed" else (x, y)


def straight(frame: np.ndarray, kind: str) -> np.ndarray:
    return cv2.remap(frame, *table(*frame.shape[:2], kind), cv2.INTER_LINEAR)


def straighten(folder: str, out: str, kind: str) -> None:
    def convert(path: Path) -> None:
        cv2.imwrite(Path(out, path.name), straight(cv2.imread(path), kind))

    Path(out).mkdir(exist_ok=True)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(convert, Path(folder).glob("*.jpg")))


if __name__ == "__main__":
    straighten(*sys.argv[1:])
