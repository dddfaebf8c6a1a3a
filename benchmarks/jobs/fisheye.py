"""Frames of 640 x 480 straightened with the same lens."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from defisheye import Defisheye

import geoprep
from benchmarks import scenes
from benchmarks.harness import Action, Row, command, race, script, sized
from benchmarks.peers import opencv_fisheye

COUNT, PART = sized((1000, 50), quick=(10, 2))
PACKAGE, TABLE = f"defisheye, from {PART}", "OpenCV, its table made once"


def run(inputs: Path, work: Path) -> Iterator[Row]:
    folder, out, expected = scenes.jpegs(inputs, (480, 640), COUNT), work / "ours", work / "theirs"
    paths = sorted(folder.iterdir())
    frame = cv2.imread(paths[0])
    straight = functools.partial(geoprep.defisheye, lens="equalarea")
    with_tables = [functools.partial(opencv_fisheye.straight, kind=kind) for kind in opencv_fisheye.TABLES]
    for peer in (_with_defisheye, *with_tables):
        assert np.mean(np.abs(straight(frame) - peer(frame).astype(int)) > 1) < 1e-4
    ours, package, *tables = race(
        _on_two_threads(straight, [frame] * COUNT),
        _on_two_threads(_with_defisheye, [frame] * PART),
        *(_on_two_threads(peer, [frame] * COUNT) for peer in with_tables),
    )
    yield Row("Fisheye, in memory", ours, TABLE, min(tables), 2, COUNT)
    yield Row("Fisheye, in memory", ours, PACKAGE, package * COUNT / PART, 10, COUNT)
    faster = opencv_fisheye.TABLES[np.argmin(tables)]
    ours, package, table = race(
        lambda: straight(folder, out=out, overwrite=True),
        _on_two_threads(lambda path: Defisheye(str(path)).convert(str(work / path.name)), paths[:PART]),
        lambda: opencv_fisheye.straighten(folder, expected, faster),
    )
    for peer_folder in (work, expected):
        assert cv2.absdiff(cv2.imread(out / paths[0].name), cv2.imread(peer_folder / paths[0].name)).mean() < 2
    yield Row("Fisheye, JPEG to JPEG, Python", ours, TABLE, table, 2, COUNT)
    yield Row("Fisheye, JPEG to JPEG, Python", ours, PACKAGE, package * COUNT / PART, 5, COUNT)
    ours, table = race(
        command("defisheye", folder, "--lens", "equalarea", "-o", out, "--overwrite"),
        script(opencv_fisheye, folder, expected, faster),
    )
    yield Row("Fisheye, JPEG to JPEG, command", ours, TABLE, table, 2, COUNT)


def _with_defisheye(frame: np.ndarray) -> np.ndarray:
    return Defisheye(frame).convert()


def _on_two_threads(function: Callable[[Any], np.ndarray], items: Sequence[Any]) -> Action:
    def run() -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda item: function(item).shape, items))

    return run
