"""`geoprep calibrate`: fit OpenCV's fisheye model to photos of a chessboard."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from geoprep.imagery.files import corrupt_error, find_images, upright
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.json_files import write_json
from geoprep.runtime.options import Input, Threaded, Writes, command
from geoprep.runtime.staging import staged
from geoprep.runtime.workers import Workers

_LEAST_VIEWS = 4
_FOCAL_GUESSES = (0.25, 0.35, 0.5, 0.8)  # in widths; the fit fails from a poor first guess
_GOOD_FIT = 1.0  # pixels


@dataclass(frozen=True, kw_only=True)
class CalibrateOptions(Writes, Threaded):
    folder: Input[PathLike] = field(kw_only=False, doc="Photos of a chessboard, all from one camera.")
    board: str = field(doc='The count of inner corners, such as "9x6".')


@command(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> dict[str, Any]:
    """Fit a fisheye lens, and write the file that `lens` options take.

    Returns:
        The lens (`K`, `D`), its error `rms_px`, and under `no_board` the photos in which none was found.

    Examples:
        >>> geoprep.calibrate("chessboards", board="9x6", out="lens.json")["rms_px"] < 1
        True
    """
    board, folder = options.board, options.folder
    counts = re.fullmatch(r"(\d+)\s*[xX,]\s*(\d+)", board.strip())
    if not counts or min(map(int, counts.groups())) < 3:
        raise GeoprepError(f"--board {board} must count the inner corners, like 9x6.")
    pattern, paths = (int(counts[1]), int(counts[2])), find_images(folder)
    with staged(options.output.reading(paths), "file") as draft, Workers(options.workers) as pool:
        views = dict(zip(paths, pool.in_order(lambda path: _corners(path, pattern), paths), strict=True))
        found = {path: view for path, view in views.items() if view}
        if len(found) < _LEAST_VIEWS:
            raise GeoprepError(
                f"A board of {board} inner corners was found in {len(found)} of {len(paths)} images in {folder}, and "
                f"{_LEAST_VIEWS} are needed. Count the corners where four squares meet, not the squares."
            )
        sizes = {size for size, _ in found.values()}
        if len(sizes) > 1:
            raise GeoprepError(f"The images in {folder} differ in size ({listing(sizes)}). Use those of one camera.")
        size, corners = sizes.pop(), [corners for _, corners in found.values()]
        error, matrix, distortion = _best_fit(corners, pattern, size)
        lens = {"model": "opencv_fisheye", "width": size[0], "height": size[1], "K": matrix, "D": distortion}
        lens |= {"rms_px": round(error, 4), "images_used": len(found)}
        write_json(draft, lens)
    return {
        "type": "lens",
        "path": str(options.out),
        **lens,
        "no_board": [path.name for path in paths if path not in found],
    }


def _corners(path: Path, pattern: tuple[int, int]) -> tuple[tuple[int, int], np.ndarray] | None:
    image = upright(path)
    if image is None:
        raise corrupt_error(path)
    grey = np.asarray(image.convert("L"))
    found, corners = cv2.findChessboardCorners(grey, pattern)
    if not found:
        return None
    rows = corners.reshape(pattern[1], pattern[0], 2)
    half = int(np.clip(0.4 * min(np.linalg.norm(np.diff(rows, axis=axis), axis=2).min() for axis in (0, 1)), 2, 11))
    stop = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_COUNT, 50, 1e-3)
    return image.size, cv2.cornerSubPix(grey, corners, (half, half), (-1, -1), stop).reshape(1, -1, 2).astype(float)


def _best_fit(corners: list[np.ndarray], pattern: tuple[int, int], size: tuple[int, int]) -> tuple[float, Any, Any]:
    board = np.zeros((1, pattern[0] * pattern[1], 3))
    board[0, :, :2] = np.indices(pattern).T.reshape(-1, 2)
    fisheye: Any = cv2.fisheye
    flags = fisheye.CALIB_USE_INTRINSIC_GUESS | fisheye.CALIB_RECOMPUTE_EXTRINSIC | fisheye.CALIB_FIX_SKEW
    fits = []
    for focal in np.array(_FOCAL_GUESSES) * max(size):
        guess = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
        try:
            error, matrix, distortion, *_ = fisheye.calibrate(
                [board] * len(corners), corners, size, guess, np.zeros(4), flags=flags
            )
        except cv2.error:
            continue
        fits.append((float(error), matrix.tolist(), distortion.ravel().tolist()))
        if error < _GOOD_FIT:
            break
    if not fits or not min(fits)[0] < 5 * _GOOD_FIT:
        raise GeoprepError("No lens fits these views. Use a flat board, sharp, at many angles and all over the frame.")
    return min(fits)
