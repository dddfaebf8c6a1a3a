"""Frames of 640 x 480 straightened with the same lens."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from defisheye import Defisheye

import geoprep
from benchmarks.harness import GEOPREP, Row, best_time, command_time
from geoprep.synthetic.noise import field

COUNT, PEER_COUNT = 1000, 100


def run(work: Path) -> Iterator[Row]:
    folder = work / "fisheye"
    out = work / "straight"
    random = np.random.default_rng(0)
    peer = "defisheye, 2 threads"
    frame = (
        np.stack([120 + 40 * field(random, (480, 640), 40, 5) for _ in range(3)], axis=-1).clip(0, 255).astype(np.uint8)
    )
    folder.mkdir(exist_ok=True)
    paths = [str(folder / f"{number:04}.jpg") for number in range(COUNT)]
    for path in paths:
        cv2.imwrite(path, frame)
    assert (
        np.mean(np.abs(geoprep.defisheye(frame, lens="equalarea") - Defisheye(frame).convert().astype(int)) > 1) < 1e-4
    )
    with ThreadPoolExecutor(2) as pool:
        ours = best_time(
            lambda: list(pool.map(lambda image: geoprep.defisheye(image, lens="equalarea").shape, [frame] * COUNT))
        )
        theirs = best_time(lambda: list(pool.map(lambda image: Defisheye(image).convert().shape, [frame] * PEER_COUNT)))
        yield Row("Fisheye, in memory", ours, peer, theirs * COUNT / PEER_COUNT, 10, COUNT)
        theirs = best_time(
            lambda: list(
                pool.map(lambda path: Defisheye(path).convert(str(work / Path(path).name)), paths[:PEER_COUNT])
            )
        )
    ours = best_time(lambda: geoprep.defisheye(folder, lens="equalarea", out=out, overwrite=True), 2)
    yield Row("Fisheye, JPEG to JPEG, Python", ours, peer, theirs * COUNT / PEER_COUNT, 5, COUNT)
    ours = command_time(*GEOPREP, "defisheye", folder, "--lens", "equalarea", "-o", out, "--overwrite", repeats=1)
    yield Row("Fisheye, JPEG to JPEG, command", ours, peer, theirs * COUNT / PEER_COUNT, 2, COUNT)
