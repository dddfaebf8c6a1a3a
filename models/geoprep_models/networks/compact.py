"""The default patch encoder. It has no padding and no per-patch scaling, so it can run densely over a raster."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep.errors import GeoprepError
from geoprep_models.networks.inputs import ArraySpec

LEAST_SIZE = 4


def by_band(values: list[float]) -> Tensor:
    return torch.tensor(values).view(-1, 1, 1)


class CompactTrunk(nn.Module):
    """Local slopes pass through three convolutions. Each gives its mean over the patch and its value at the centre."""

    step: Tensor

    def __init__(self, spec: ArraySpec, width: int) -> None:
        super().__init__()
        bands, size, _ = spec.shape
        if size < LEAST_SIZE:
            raise GeoprepError(f"Patches of {size} cells are too small to learn from. Cut {LEAST_SIZE} or more.")
        self.register_buffer("step", by_band(spec.step), persistent=False)
        self.stages = nn.ModuleList()
        self.sides: list[int] = []
        channels, side = 3 * bands + 1, size - 1
        for depth, out in enumerate((width, 2 * width, 3 * width)):
            # An even side takes an even kernel, which keeps every stage centred on the point.
            stride = 2 if side > 4 and (depth < 2 or side > 8) else 1
            kernel = min(side, 3 if side % 2 or stride == 1 else 4)
            convolution = nn.Conv2d(channels, out, kernel, stride, bias=False)
            self.stages.append(nn.Sequential(convolution, nn.BatchNorm2d(out), nn.ReLU(inplace=True)))
            channels, side = out, (side - kernel) // stride + 1
            self.sides.append(side)
        self.width = 12 * width

    def slopes(self, heights: Tensor, gap: int = 1) -> Tensor:
        """East, south and twist differences of each 2 x 2 of cells `gap` apart, and where the first band has data."""
        across, down = heights[..., gap:] - heights[..., :-gap], heights[..., gap:, :] - heights[..., :-gap, :]
        upper, lower = across[..., :-gap, :], across[..., gap:, :]
        slopes = torch.cat([upper + lower, down[..., :-gap] + down[..., gap:], lower - upper], dim=1)
        slopes = slopes / (2 * self.step.repeat(3, 1, 1))
        known = ~slopes[:, :1].isnan()
        slopes = slopes.nan_to_num(0, 0, 0)
        slopes = slopes * (1 + slopes.abs() / 2).rsqrt()  # tames cliffs
        return torch.cat([slopes, known.to(slopes.dtype)], dim=1).contiguous(memory_format=torch.channels_last)

    def forward(self, heights: Tensor) -> Tensor:
        maps, features = self.slopes(heights), []
        for stage, side in zip(self.stages, self.sides, strict=True):
            maps = stage(maps)
            middle = slice((side - 1) // 2, side // 2 + 1)
            features += [functional.adaptive_avg_pool2d(maps, 1).flatten(1), maps[..., middle, middle].mean(dim=(2, 3))]
        return torch.cat(features, dim=1)
