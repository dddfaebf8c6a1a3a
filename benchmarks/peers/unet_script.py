"""The U-Net as it is usually scripted: 64 to 1,024 channels, min-max scaling of each tile, Adam."""

import itertools
import time

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


def block(before: int, after: int) -> nn.Module:
    layers = (
        (nn.Conv2d(n, after, 3, padding=1, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)) for n in (before, after)
    )
    return nn.Sequential(*itertools.chain.from_iterable(layers))


class UNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.downs = nn.ModuleList(block(a, b) for a, b in itertools.pairwise((1, 64, 128, 256, 512, 1024)))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in (512, 256, 128, 64))
        self.mixes = nn.ModuleList(block(2 * width, width) for width in (512, 256, 128, 64))
        self.head = nn.Conv2d(64, classes, 1)

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        low = tiles.nan_to_num(9e9).amin((2, 3), True)
        high = tiles.nan_to_num(-9e9).amax((2, 3), True)
        maps = [self.downs[0](((tiles - low) / (high - low + 1e-6)).nan_to_num(0))]
        for down in self.downs[1:]:
            maps.append(down(functional.max_pool2d(maps[-1], 2)))
        result = maps.pop()
        for up, mix in zip(self.ups, self.mixes, strict=True):
            result = mix(torch.cat([maps.pop(), up(result)], dim=1))
        return self.head(result)


def train(network: nn.Module, images: torch.Tensor, masks: torch.Tensor, steps: int, batch: int) -> list[float]:
    """Returns the clock after each step."""
    optimizer, clock = torch.optim.Adam(network.parameters(), 1e-3), []
    loader = DataLoader(TensorDataset(images, masks.long()), batch, shuffle=True, drop_last=True)
    for tiles, truth in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), steps):
        optimizer.zero_grad()
        functional.cross_entropy(network(tiles), truth, ignore_index=255).backward()
        optimizer.step()
        clock.append(time.perf_counter())
    network.eval()
    return clock
