"""The default patch encoder. It has no padding and no per-patch scaling, so it can run densely over a raster."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from geoprep.runtime.errors import GeoprepError
from geoprep_models.networks.dense import corner_differences, patch_count, strided_sums
from geoprep_models.networks.inputs import ArraySpec

LEAST_SIZE = 4
_STAND_IN = 0.01  # the whole patch's weight in the features of the centre; it takes over where that is in a gap


def by_band(values: list[float]) -> Tensor:
    return torch.tensor(values).view(-1, 1, 1)


class CompactTrunk(nn.Module):
    """Local slopes pass through three convolutions. Each gives its mean over the patch and its value at the centre.

    Outputs that saw a gap count for almost nothing in those, so a map has no halo round its gaps.
    """

    step: Tensor

    def __init__(self, spec: ArraySpec, width: int) -> None:
        super().__init__()
        bands, size, _ = spec.shape
        if size < LEAST_SIZE:
            raise GeoprepError(f"Patches of {size} cells are too small to learn from. Cut {LEAST_SIZE} or more.")
        self.register_buffer("step", by_band(spec.step), persistent=False)
        self.size, self.stages = size, nn.ModuleList()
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
        slopes = torch.cat(corner_differences(heights, gap), dim=1) / self.step.repeat(3, 1, 1)
        known = ~slopes[:, :1].isnan()
        slopes = slopes.nan_to_num(0, 0, 0)
        slopes = slopes * (1 + slopes.abs() / 2).rsqrt()  # tames cliffs
        return torch.cat([slopes, known.to(slopes.dtype)], dim=1).contiguous(memory_format=torch.channels_last)

    def forward(self, heights: Tensor) -> Tensor:
        maps, features = self.slopes(heights), []
        known = maps[:, -1:]
        for stage, side in zip(self.stages, self.sides, strict=True):
            convolution = _convolution(stage)
            maps = stage(maps)
            known = functional.avg_pool2d(known, convolution.kernel_size, convolution.stride)
            middle = torch.arange(side, device=maps.device).sub((side - 1) / 2).abs() < 1
            places = _say(known)
            centre = (middle[:, None] & middle) + _STAND_IN / side**2
            weights = torch.cat([places, places * centre], dim=1).flatten(2)
            weights = (weights / weights.sum(dim=2, keepdim=True)).to(maps.dtype)
            features.append((weights @ maps.movedim(1, -1).flatten(1, 2)).flatten(1))
        return torch.cat(features, dim=1)

    def dense(self, field: Tensor, gap: int, weight: Tensor) -> Tensor:
        """`weight @ features` for every patch in a field. Strides become dilations, and pooling follows the weights."""
        shape = patch_count(field, self.size, gap)
        maps = self.slopes(field, gap)
        count = len(weight)
        known, total, used = maps[:, -1:], torch.zeros((), device=field.device), 0
        for stage, side in zip(self.stages, self.sides, strict=True):
            convolution, norm = _convolution(stage), list(stage.children())[1]
            assert isinstance(norm, nn.BatchNorm2d)
            fused, kernel = fuse_conv_bn_eval(convolution, norm), convolution.kernel_size[0]
            maps = functional.conv2d(maps, fused.weight, fused.bias, dilation=gap).relu_()
            known = strided_sums(known, 0, kernel, gap, patch_count(known, kernel, gap)) / kernel**2
            gap, channels = gap * convolution.stride[0], maps.shape[1]
            # Rows for the mean, a row of ones for the sum of the weights, and rows for the centre.
            rows = weight[:, used : used + 2 * channels].chunk(2, dim=1)
            rows, used = (rows[0], weight.new_zeros(1, channels), rows[1]), used + 2 * channels
            ones = (torch.arange(2 * count + 1, device=field.device) == count).float()
            weighted = functional.linear(maps.movedim(1, -1), torch.cat(rows), ones).movedim(-1, 1).mul_(_say(known))
            whole = strided_sums(weighted, 0, side, gap, shape)
            centre = strided_sums(weighted[:, count:], (side - 1) // 2, 2 - side % 2, gap, shape)
            centre = centre.add(whole[:, count:], alpha=_STAND_IN / side**2)
            total = torch.addcdiv(total, whole[:, :count], whole[:, count, None]).addcdiv_(centre[:, 1:], centre[:, :1])
        return total


def _convolution(stage: nn.Module) -> nn.Conv2d:
    convolution = next(stage.children())
    assert isinstance(convolution, nn.Conv2d)
    return convolution


def _say(known: Tensor) -> Tensor:
    """How much an output counts, from the share of its inputs that had data."""
    return known.float().square().square().square().square() + 1e-8
