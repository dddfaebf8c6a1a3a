"""The first step of a network on tiles: scaling, and terrain bands made after any augmentation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep_models.networks.compact import by_band
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.recipes.schema import Network

_SLOPE_BANDS, _TPI_WINDOWS = 4, (3, 9, 27)


def box_mean(values: Tensor, window: int) -> Tensor:
    """Over a square round each cell, with zeros past the edges."""
    for kernel in ((window, 1), (1, window)):
        values = functional.avg_pool2d(values, kernel, 1, (kernel[0] // 2, kernel[1] // 2))
    return values


def rise(heights: Tensor, axis: int) -> Tensor:
    """As `torch.gradient`, which would fix the batch size of an exported model."""
    inner = heights.shape[axis] - 1
    steps = heights.narrow(axis, 1, inner) - heights.narrow(axis, 0, inner)
    before = torch.cat([steps.narrow(axis, 0, 1), steps], dim=axis)
    after = torch.cat([steps, steps.narrow(axis, inner - 1, 1)], dim=axis)
    return (before + after) / 2


class TileInputs(nn.Module):
    """Gaps become 0, beside a band that says where they are."""

    mean: Tensor
    spread: Tensor
    relief: Tensor

    def __init__(self, spec: ArraySpec, network: Network) -> None:
        super().__init__()
        self.scalings = ("global", "tile") if network.scaling == "both" else (network.scaling,)
        self.terrain, self.step = network.terrain, spec.step[0]
        for name in ("mean", "spread", "relief"):
            self.register_buffer(name, by_band(getattr(spec, name)), persistent=False)
        terrain_bands = _SLOPE_BANDS + len(_TPI_WINDOWS) if self.terrain else 0
        self.channels = spec.shape[0] * len(self.scalings) + 1 + terrain_bands

    def forward(self, tiles: Tensor) -> Tensor:
        tiles = tiles.float()
        known = ~tiles[:, :1].isnan()
        scaled = [self._scaled(tiles, way) for way in self.scalings]
        bands = [*scaled, known.float(), *(self._terrain(tiles[:, :1], known) if self.terrain else ())]
        return torch.cat(bands, dim=1).nan_to_num(0, 0, 0).contiguous(memory_format=torch.channels_last)

    def _scaled(self, tiles: Tensor, way: str) -> Tensor:
        if way == "global":
            return (tiles - self.mean) / self.spread
        if way == "relief":
            return (tiles - tiles.nanmean(dim=(2, 3), keepdim=True)) / self.relief
        low = tiles.nan_to_num(torch.inf).amin((2, 3), True)
        high = tiles.nan_to_num(-torch.inf).amax((2, 3), True)
        return (tiles - low) / (high - low).clamp(min=1e-6)

    def _terrain(self, heights: Tensor, known: Tensor) -> list[Tensor]:
        """Slopes east and south, steepness on two scales of sensitivity, and position indices."""
        relief = (heights - heights.nanmean(dim=(2, 3), keepdim=True)) / self.step
        east, south = rise(relief, 3), rise(relief, 2)
        steepness = (east * east + south * south).sqrt()  # ONNX has no hypot
        filled = torch.cat([relief.nan_to_num(0), known.float()], dim=1)
        indices = []
        for window in _TPI_WINDOWS:
            total, share = box_mean(filled, window).chunk(2, dim=1)
            indices.append(torch.asinh((relief - total / share) * (12 / window)) / 2)
        return [east.asinh(), south.asinh(), steepness.asinh(), (steepness + 0.003).log() / 2, *indices]
