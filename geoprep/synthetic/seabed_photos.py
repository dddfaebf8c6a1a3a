"""Generated AUV photos: each habitat has its own look, under changing light, altitude and heading."""

from pathlib import Path

import cv2
import numpy as np

from geoprep.synthetic.noise import bumps, field, smoothstep

_SHEET = (384, 384)
SIZE = 48


def _sheets(random: np.random.Generator) -> list[np.ndarray]:
    """A large RGB picture of each habitat, in the order of the reef's legend."""

    def painted(ground: tuple[float, ...], *layers: tuple[np.ndarray, tuple[float, ...]]) -> np.ndarray:
        picture = np.array(ground) * (1 + 0.05 * field(random, _SHEET, 2))[..., None]
        for cover, color in layers:
            picture = picture + cover[..., None] * (np.array(color) - picture)
        return picture.astype(np.float32)

    def spots(density: float, radius: float, edge: float) -> np.ndarray:
        return smoothstep(bumps(random, _SHEET, density, radius), edge, edge + 0.6)

    sand, rock = (0.72, 0.68, 0.54), (0.4, 0.36, 0.34)
    ripples = np.sin(np.arange(_SHEET[1]) * 0.6 + 1.5 * field(random, _SHEET, 30))
    fronds = cv2.resize(field(random, (_SHEET[0] // 5, _SHEET[1]), 3), _SHEET[::-1])
    return [
        painted(sand, (spots(0.003, 0.8, 3), (0.9, 0.88, 0.8))),
        painted(sand, (0.5 * smoothstep(ripples, -0.5, 1), (0.4, 0.38, 0.3))),
        painted((0.56, 0.54, 0.46), (spots(0.006, 1.3, 1.5), (0.15, 0.14, 0.12))),
        painted(sand, (spots(0.003, 3.5, 0.3), rock)),
        painted(rock, (smoothstep(fronds, -0.8, 0.5), (0.42, 0.36, 0.1))),
        painted(rock, (spots(0.003, 2, 1.5), (0.85, 0.45, 0.2)), (spots(0.003, 1.6, 1.8), (0.7, 0.4, 0.6))),
    ]


def write_photos(paths: list[Path], habitats: np.ndarray, seed: int) -> None:
    random = np.random.default_rng(seed)
    sheets = _sheets(random)
    y, x = np.indices((SIZE, SIZE)) / SIZE - 0.5
    vignette = (1.1 - 0.9 * (x**2 + y**2))[..., None]
    for path, habitat in zip(paths, habitats, strict=True):
        view = cv2.getRotationMatrix2D((SIZE / 2, SIZE / 2), random.uniform(0, 360), random.uniform(0.75, 1.3))
        view[:, 2] = view[:, 2] + random.uniform(SIZE, _SHEET[0] - 2 * SIZE, 2)
        picture = cv2.warpAffine(sheets[habitat], view, (SIZE, SIZE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        haze = random.uniform(0.05, 0.45)
        light = random.uniform(0.65, 1.2) * random.uniform(0.88, 1.12, 3)
        picture = ((1 - haze) * picture + haze * np.array([0.1, 0.38, 0.42])) * light * vignette
        picture = picture + random.normal(0, 0.015, picture.shape)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(".jpg", np.clip(255 * picture[..., ::-1], 0, 255).astype(np.uint8))[1].tobytes())
