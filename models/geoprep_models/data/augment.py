"""Random views of whole batches, made on the batch's device from torch's global generator."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from geoprep_models.data.batches import Batch
from geoprep_models.recipes.schema import Augment


def _uniform(count: int, low: float, high: float, like: Tensor) -> Tensor:
    return torch.empty(count, 1, 1, device=like.device).uniform_(low, high)


class Warp:
    """One random crop, turn and flip for each sample, which can be applied to several arrays alike."""

    def __init__(self, settings: Augment, like: Tensor) -> None:
        count = len(like)
        side = _uniform(count, settings.crop, 1, like).sqrt()
        angle = _uniform(count, 0, 4, like)
        angle = {"none": angle * 0, "quarter": angle.floor(), "any": angle}[settings.turn] * (math.pi / 2)
        mirror = _uniform(count, -1, 1, like).sign() if settings.flip else torch.ones_like(side)
        cos, sin = angle.cos() * side, angle.sin() * side
        room = 1 - side + 2 * settings.shift
        self._x = cos * mirror, -sin, _uniform(count, -1, 1, like) * room
        self._y = sin * mirror, cos, _uniform(count, -1, 1, like) * room
        # Without zooming or free turning, cells are only moved, never blended.
        self._exact = settings.crop == 1 and settings.turn != "any"

    def turned(self, east: Tensor, north: Tensor) -> tuple[Tensor, Tensor]:
        """The parts of a direction, such as aspect, as the view sees them."""
        (a, b, _), (c, d, _) = self._x, self._y
        zoom = torch.hypot(a, c)
        return (a * east - c * north) / zoom, (d * north - b * east) / zoom

    def __call__(self, images: Tensor, nearest: bool = False) -> Tensor:
        """Warp float (sample, band, row, column). Past the edges, the image is mirrored."""
        count, _, height, width = images.shape
        x, y = ((2 * torch.arange(n, device=images.device) + 1) / n - 1 for n in (width, height))
        # Adding a row term to a column term, already interleaved, makes the grid in one pass.
        across = torch.stack([a * x + c for a, _, c in (self._x, self._y)], dim=-1).view(count, 1, 2 * width)
        down = torch.stack([b * y for _, b, _ in (self._x, self._y)], dim=-1).view(count, height, 2)
        lanes = torch.eye(2, device=images.device).repeat(1, width).expand(count, -1, -1)
        with torch.autocast(images.device.type, enabled=False):
            grid = torch.baddbmm(across, down, lanes).view(count, height, width, 2)
        mode = "nearest" if nearest or self._exact else "bilinear"
        return functional.grid_sample(images, grid, mode, "reflection", align_corners=False)


def aspect_pairs(bands: list[str]) -> list[tuple[int, int]]:
    """The places of each eastness band and its northness band, as `geoprep terrain` names them."""
    twins = {place: name.replace("eastness", "northness") for place, name in enumerate(bands) if "eastness" in name}
    return [(place, bands.index(twin)) for place, twin in twins.items() if twin in bands]


def terrain_view(
    batch: Batch,
    steps: dict[str, Tensor],
    settings: Augment,
    warp: Warp | None = None,
    aspects: Sequence[tuple[int, int]] = (),
) -> Batch:
    """A view of height arrays, in their own units. `steps` is each array's usual difference between neighbours."""
    like = batch[next(iter(steps))]
    count = len(like)
    warp = warp or Warp(settings, like)
    gain = _uniform(count, -settings.relief, settings.relief, like).exp()[:, None]
    view = {}
    for name, step in steps.items():
        heights = warp(batch[name])
        for east, north in aspects:
            heights[:, east], heights[:, north] = warp.turned(heights[:, east], heights[:, north])
        if settings.relief:
            level = batch[name].nanmean(dim=(2, 3), keepdim=True)
            heights = torch.addcmul(level * (1 - gain), heights, gain)
        if settings.noise:
            strength = _uniform(count, 0, settings.noise, like)[:, None] * step
            heights = torch.addcmul(heights, torch.rand_like(heights) - 0.5, strength * 12**0.5)
        if settings.gaps:
            heights = heights.masked_fill(_random_gaps(heights, settings.gaps), math.nan)
        view[name] = heights
    return view


def _random_gaps(like: Tensor, chance: float) -> Tensor:
    """A straight survey edge across some samples, so that a real gap tells the network nothing."""
    count, _, height, width = like.shape
    x = torch.linspace(-1, 1, width, device=like.device)
    y = torch.linspace(-1, 1, height, device=like.device)
    angle, distance = _uniform(count, 0, 2 * math.pi, like), _uniform(count, 0.1, 1, like)
    distance = distance + 9 * (_uniform(count, 0, 1, like) > chance)
    return (angle.cos() * x > distance - angle.sin() * y[:, None])[:, None]


def photo_view(photos: Tensor, settings: Augment) -> Tensor:
    """A crop of float photos from 0 to 255, under other light. They were taken looking down, so any side may be up."""
    view = Warp(Augment(crop=settings.photo_crop, turn=settings.turn, flip=settings.flip), photos)(photos)
    count, bands, strength = len(photos), photos.shape[1], settings.photo_color
    brightness, contrast = (_uniform(count, 1 - strength, 1 + strength, photos)[:, None] for _ in range(2))
    light = brightness * _uniform(count * bands, 1 - strength / 2, 1 + strength / 2, photos).view(count, bands, 1, 1)
    level = view.mean(dim=(2, 3), keepdim=True)
    return torch.addcmul(level * (1 - contrast) * light, view, contrast * light).clamp_(0, 255)
