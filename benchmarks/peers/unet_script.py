"""The U-Net as it is usually scripted: 64 to 1,024 channels, min-max scaling of each tile, fused AdamW."""

import itertools

import torch
from torch import nn
from torch.nn import functional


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


def train(network: nn.Module, images: torch.Tensor, masks: torch.Tensor, batch: int) -> None:
    """On the device that holds the images, until it is stopped: channels last, and mixed precision on a GPU."""
    device, masks = images.device, masks.long()
    network.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)
    torch.backends.cudnn.benchmark = True
    while True:
        drawn = torch.randint(len(images), (batch,), device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=images.is_cuda):
            loss = functional.cross_entropy(network(images[drawn]), masks[drawn], ignore_index=255)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
