"""Fixed terrain statistics of a patch, in windows round its centre. None depends on which way is north."""

import torch
from torch import Tensor, nn

from geoprep_models.networks.compact import by_band
from geoprep_models.networks.dense import corner_differences, patch_count, strided_sums
from geoprep_models.networks.inputs import ArraySpec

_WINDOWS = (3, 7, 15, 31, 63)
_SLOPE_MAPS = 5


class TerrainStatistics(nn.Module):
    """In each window: position index, overall slope, mean steepness and its spread, twist, and other bands' means."""

    mean: Tensor
    spread: Tensor

    def __init__(self, spec: ArraySpec) -> None:
        super().__init__()
        self.size, self.step = spec.shape[1], spec.step[0]
        self.windows = sorted({min(window + self.size % 2, self.size - 1) for window in _WINDOWS})
        self.register_buffer("mean", by_band(spec.mean), persistent=False)
        self.register_buffer("spread", by_band(spec.spread), persistent=False)
        self.width = len(self.windows) * (4 + spec.shape[0])

    def forward(self, field: Tensor, gap: int = 1) -> Tensor:
        """Sums are in float64, so that a raster and a patch take the same branch of a tree."""
        shape, bands = patch_count(field, self.size, gap), field.shape[1]
        east, south, twist = (part / self.step for part in corner_differences(field[:, :1], gap))
        field = (field if field.device.type == "mps" else field.double()) - self.mean
        levels = strided_sums(field, 0, 2, gap, patch_count(field, 2, gap)) / 4
        squared = east * east + south * south
        slopes = torch.cat([east, south, squared.sqrt(), squared, twist.abs()], dim=1).to(field.dtype)
        local = torch.cat([slopes, levels], dim=1)
        local = torch.cat([local.masked_fill(local.isnan(), 0), (~levels.isnan()).to(field.dtype)], dim=1)
        middle = strided_sums(local[:, _SLOPE_MAPS::bands], (self.size - 2) // 2, 1 + self.size % 2, gap, shape)
        features, centre = [], middle[:, :1] / middle[:, 1:]
        for window in self.windows:
            sums = strided_sums(local, (self.size - 1 - window) // 2, window, gap, shape)
            totals, level_sums, counts = sums.split([_SLOPE_MAPS, bands, bands], dim=1)
            means, level = totals / counts[:, :1], level_sums / counts
            centre = torch.where(centre.isnan(), level[:, :1], centre)  # on the rim of a gap
            position = ((centre - level[:, :1]) / self.step * (8 / window)).float()
            trend = means[:, :2].square().sum(dim=1, keepdim=True)
            spread = (means[:, 3:4] - trend).clamp(min=0).sqrt()
            sizes = torch.cat([trend.sqrt(), means[:, 2:3], spread, means[:, 4:]], dim=1).float()
            others = (level / self.spread)[:, 1:].float()
            features += [position.sign() * position.abs().log1p(), (sizes + 0.03).log(), others]
        return torch.cat(features, dim=1).nan_to_num(0)
