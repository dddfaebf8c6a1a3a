"""Fisheye lenses, and the tables that straighten their images."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.labels.legend import IGNORED_PIXEL
from geoprep.runtime.arguments import PathLike
from geoprep.runtime.errors import GeoprepError, listing, require_choice, require_range
from geoprep.runtime.json_files import read_json

# The distance from the centre of the image at which a ray lands, up to a factor, by its angle to the axis.
PROJECTIONS: dict[str, Any] = {
    "linear": lambda angle: angle,
    "equalarea": lambda angle: np.sin(angle / 2),
    "orthographic": np.sin,
    "stereographic": lambda angle: np.tan(angle / 2),
}
_WIDEST_DEFAULT = 120.0  # degrees


@dataclass(frozen=True)
class Table:
    """Where each pixel of the straight image lies in the fisheye one."""

    x: np.ndarray
    y: np.ndarray
    outside: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, y: np.ndarray, seen: np.ndarray, frame: tuple[float, ...]) -> Table:
        left, top, right, bottom = frame
        outside = ~seen | (x < left - 0.5) | (x > right - 0.5) | (y < top - 0.5) | (y > bottom - 0.5)
        x, y = np.clip(x, left, right - 1), np.clip(y, top, bottom - 1)
        x, y = (np.where(outside, -9, axis).astype(np.float32) for axis in (x, y))
        return cls(x, y, outside)

    def image(self, pixels: np.ndarray) -> np.ndarray:
        """Black outside the lens."""
        import cv2  # slow to load, and most photos have no lens

        if pixels.shape[2:] == (3,) and pixels.dtype == np.uint8:  # OpenCV is twice as fast with four bands
            return cv2.cvtColor(self.image(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)), cv2.COLOR_RGBA2RGB)
        return cv2.remap(pixels, self.x, self.y, cv2.INTER_LINEAR)

    def mask(self, codes: np.ndarray, fill: float = IGNORED_PIXEL) -> np.ndarray:
        row, column = (np.floor(axis + 0.5).astype(np.intp).clip(0) for axis in (self.y, self.x))
        straight = codes[row, column]
        straight[self.outside] = fill
        return straight


@dataclass(frozen=True)
class Projection:
    """An ideal lens on the centred square of the frame, with the options of the defisheye package."""

    kind: str
    fov: float = 180
    pfov: float = _WIDEST_DEFAULT
    format: str = "fullframe"
    xcenter: float | None = None
    ycenter: float | None = None
    radius: float | None = None
    pad: int = 0
    angle: float = 0

    def table(self, height: int, width: int) -> Table:
        side = (min(height, width) + 2 * self.pad) // 2 * 2
        left = (width + 2 * self.pad) // 2 - side // 2 - self.pad
        top = (height + 2 * self.pad) // 2 - side // 2 - self.pad
        centre = [(side - 1) // 2 if given is None else given for given in (self.xcenter, self.ycenter)]
        diameter = 2 * self.radius if self.radius else side * (math.sqrt(2) if self.format == "fullframe" else 1)
        offsets = (np.arange(side) - centre[0]) + 1j * (np.arange(side)[:, None] - centre[1])
        ray = np.arctan(np.abs(offsets) * 2 * math.tan(math.radians(self.pfov / 2)) / diameter)
        landing, half = PROJECTIONS[self.kind], math.radians(self.fov / 2)
        places = (
            diameter / 2 * landing(ray) / landing(half) * np.exp(1j * (np.angle(offsets) - math.radians(self.angle)))
        )
        frame = (max(left, 0), max(top, 0), min(left + side, width), min(top + side, height))
        return Table.of(places.real + centre[0] + left, places.imag + centre[1] + top, ray <= half, frame)


@dataclass(frozen=True)
class Calibration:
    """OpenCV's fisheye model. The straight image has the same size, and is centred on the lens's axis."""

    size: tuple[int, int] | None  # width and height
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...]
    pfov: float | None = None  # across; by default the widest, up to 120 degrees, that leaves no empty border

    def table(self, height: int, width: int) -> Table:
        scale = 1 if self.size is None else width / self.size[0]
        if self.size and abs(self.size[1] * scale - height) > 1:
            raise GeoprepError(f"The lens is for {self.size[0]} x {self.size[1]} pixels, not {width} x {height}.")
        focal = np.array(self.focal) * scale
        centre = (np.array(self.centre) + 0.5) * scale - 0.5
        angles = np.linspace(0, math.pi / 2, 4096)
        landings = angles * np.polyval([*self.distortion[::-1], 1], angles**2)
        rising = np.append(True, np.minimum.accumulate(np.diff(landings)) > 0)  # a fit can fold back past its data
        halves = np.array([width, height]) / 2
        reach = np.interp(np.minimum(centre, 2 * halves - 1 - centre) / focal, landings[rising], angles[rising])
        straight = (halves / np.tan(np.minimum(reach, math.radians(_WIDEST_DEFAULT / 2)))).max()
        straight = halves[0] / math.tan(math.radians(self.pfov / 2)) if self.pfov else straight
        offsets = (np.arange(width) + 0.5 - halves[0]) + 1j * (np.arange(height)[:, None] + 0.5 - halves[1])
        ray = np.arctan(np.abs(offsets) / straight)
        places = np.interp(ray, angles, landings) * np.exp(1j * np.angle(offsets))
        x, y = places.real * focal[0] + centre[0], places.imag * focal[1] + centre[1]
        return Table.of(x, y, ray <= angles[rising][-1], (0, 0, width, height))


Lens = Projection | Calibration
# The navigation camera's published CAHVORE model, without the 0.39 degree tilt of its optical axis.
INGENUITY = Calibration((640, 480), (275.360, 275.503), (327.205, 249.656), (0.001066, -0.000398, 0, 0))
_PRESETS = {"ingenuity": INGENUITY}


@functools.lru_cache(maxsize=4)
def table_for(lens: Lens, height: int, width: int) -> Table:
    return lens.table(height, width)


def table_for_file(path: Path, lens: Lens, height: int, width: int) -> Table:
    """An error names the file that the lens does not suit."""
    try:
        return table_for(lens, height, width)
    except GeoprepError as error:
        raise GeoprepError(f"{path}: {error}") from None


def load_lens(lens: PathLike, **options: Any) -> Lens:
    """A projection's name, a preset, or a JSON file with OpenCV's K and D. Options that are None are left out."""
    options = {name: value for name, value in options.items() if value is not None}
    name = str(lens).lower().replace("equidistant", "linear")
    require_range("--pfov", options.get("pfov", 1), 1, 179)
    if name in PROJECTIONS:
        require_range("--fov", options.get("fov", 1), 1, 180 if name == "orthographic" else 359)
        require_range("--pad", options.get("pad", 0), 0, 4096)
        require_range("--radius", options.get("radius", 1), 1, 1e6)
        require_choice("--format", options.get("format", "circular"), ("circular", "fullframe"))
        for option in ("xcenter", "ycenter", "angle"):
            require_range(f"--{option}", options.get(option, 0), -1e6, 1e6)
        if {"radius", "format"} <= options.keys():
            raise GeoprepError("--radius and --format both set the size of the lens's circle. Give one of them.")
        return Projection(name, **options)
    if name not in _PRESETS and not Path(lens).is_file():
        raise GeoprepError(f"--lens {lens} is neither a file nor one of {listing([*PROJECTIONS, *_PRESETS])}.")
    if options.keys() - {"pfov"}:
        raise GeoprepError(f"The lens {lens} is calibrated, so of the lens options only --pfov applies.")
    return Calibration(**vars(_PRESETS.get(name) or _read_calibration(Path(lens))) | options)


def _read_calibration(path: Path) -> Calibration:
    content = read_json(path)
    try:
        matrix = np.reshape(content["K"], (3, 3)).astype(float)
        distortion = np.reshape(content["D"], 4).astype(float)
        size = (int(content["width"]), int(content["height"])) if "width" in content else None
    except KeyError, TypeError, ValueError:
        raise GeoprepError(f"{path} needs K (3 x 3) and D (4 values) of OpenCV's fisheye model.") from None
    if not (np.isfinite([*matrix.flat, *distortion]).all() and matrix[0, 0] > 0 and matrix[1, 1] > 0):
        raise GeoprepError(f"K and D of {path} must be finite numbers, with focal lengths above 0.")
    return Calibration(size, (matrix[0, 0], matrix[1, 1]), (matrix[0, 2], matrix[1, 2]), tuple(distortion))
