"""U-Net halves: pyramids that shrink a tile, and the decoder that grows it back to any size."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep_models.networks.backbones import timm_pyramid
from geoprep_models.recipes.schema import Network

REFERENCE_WIDTHS = (64, 128, 256, 512, 1024)


def convolutions(*widths: int, kernel: int = 3) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise(widths):
        layers += [
            nn.Conv2d(before, after, kernel, padding="same", bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers)


class Pyramid(nn.Module):
    """Maps at full size, a half, a quarter and so on. The light form spends little at full size."""

    def __init__(self, channels: int, network: Network) -> None:
        super().__init__()
        self.backbone = None
        if network.encoder == "unet":
            self.widths = list(REFERENCE_WIDTHS)
            first = convolutions(channels, 64, 64)
        else:
            self.widths = [round(network.width * share) for share in (2 / 3, 1, 4 / 3, 2, 8 / 3)]
            first = convolutions(channels, self.widths[0])
        self.stages = nn.ModuleList([first])
        if network.encoder in ("compact", "unet"):
            self.stages.extend(convolutions(a, b, b) for a, b in itertools.pairwise(self.widths))
        else:
            self.backbone, self.widths[1:] = timm_pyramid(network.encoder, network.pretrained, channels)

    def forward(self, inputs: Tensor) -> list[Tensor]:
        maps = [self.stages[0](inputs)]
        for stage in list(self.stages)[1:]:
            maps.append(stage(functional.max_pool2d(maps[-1], 2, ceil_mode=True)))
        return maps if self.backbone is None else maps + self.backbone(inputs)


class Decoder(nn.Module):
    """The reference joins each skip by concatenation and two convolutions; the light form adds it and uses one."""

    def __init__(self, widths: Sequence[int], network: Network) -> None:
        super().__init__()
        self.reference = network.encoder == "unet"
        self.ups, self.skips, self.mixes = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        below = widths[-1]
        for level, skip in reversed(list(enumerate(widths[:-1]))):
            width = skip if self.reference else min(skip, network.width << level)
            self.ups.append(nn.ConvTranspose2d(below, width, 2, 2) if self.reference else nn.Conv2d(below, width, 1))
            self.skips.append(nn.Identity() if width == skip else nn.Conv2d(skip, width, 1))
            self.mixes.append(
                convolutions(2 * width, width, width)
                if self.reference
                else convolutions(width, width, kernel=3 if level else 1)
            )
            below = width
        self.width = below

    def forward(self, maps: list[Tensor]) -> Tensor:
        result = maps[-1]
        for up, adapt, mix, skip in zip(self.ups, self.skips, self.mixes, maps[-2::-1], strict=True):
            result, (height, width) = up(result), skip.shape[2:]
            if not self.reference:
                factor = max(1, round(width / result.shape[3]))
                size = (max(height, factor * result.shape[2]), max(width, factor * result.shape[3]))
                result = functional.interpolate(result, size, mode="bilinear")
            result = result[..., :height, :width]  # an odd side was rounded up on the way down
            result = mix(torch.cat([skip, result], dim=1) if self.reference else adapt(skip) + result)
        return result


class CellPath(nn.Module):
    """Logits from each cell's own bands, added to the U-Net's.

    Batch normalisation over a few tiles blurs absolute height, which decides much land cover; this path has none.
    Dropping the U-Net's share for some tiles keeps it from memorising a small region.
    """

    edges: Tensor

    def __init__(self, channels: int, classes: int, network: Network) -> None:
        super().__init__()
        self.register_buffer("edges", torch.linspace(-2, 3, 12), persistent=False)
        width, self._dropout = 2 * network.width, network.context_dropout
        layers = (nn.Linear(channels + len(self.edges), width), nn.Linear(width, width), nn.Linear(width, classes))
        self.layers = nn.Sequential(layers[0], nn.ReLU(inplace=True), layers[1], nn.ReLU(inplace=True), layers[2])

    def forward(self, inputs: Tensor, context: Tensor) -> Tensor:
        cells = inputs.movedim(1, -1)
        own = self.layers(torch.cat([cells, (2 * (cells[..., :1] - self.edges)).clamp(-1, 1)], dim=-1)).movedim(-1, 1)
        kept = (
            torch.rand(len(inputs), 1, 1, 1, device=inputs.device) >= self._dropout
            if self.training
            else 1 - self._dropout
        )
        return own + context * kept
