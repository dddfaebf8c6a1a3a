"""Smooth random fields."""

import cv2
import numpy as np


def field(random: np.random.Generator, shape: tuple[int, int], length: float, octaves: int = 1) -> np.ndarray:
    """Mean 0 and deviation 1, with features about `length` cells across and finer octaves at half the height."""
    total = np.zeros(shape, np.float32)
    for octave in range(octaves):
        step = max(length / 2**octave, 1.0)
        fine = max(1, min(4, int(step)))
        coarse = [int(side / step * fine) + 4 * fine for side in shape]
        smooth = cv2.GaussianBlur(random.standard_normal(coarse, np.float32), (0, 0), fine / 2.5)
        zoom = np.array([[fine / step, 0, 2 * fine], [0, fine / step, 2 * fine]])
        layer = cv2.warpAffine(smooth, zoom, shape[::-1], flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
        total += layer / layer.std() / 2**octave
    return standardised(total)


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def bumps(random: np.random.Generator, shape: tuple[int, int], density: float, radius: float) -> np.ndarray:
    """Scattered round mounds, standardised."""
    seeds = (random.random(shape) < density) * random.uniform(0.6, 1.4, shape)
    return standardised(cv2.GaussianBlur(seeds.astype(np.float32), (0, 0), radius))


def smoothstep(values: np.ndarray, low: float, high: float) -> np.ndarray:
    share = np.clip((values - low) / (high - low), 0, 1)
    return share * share * (3 - 2 * share)
