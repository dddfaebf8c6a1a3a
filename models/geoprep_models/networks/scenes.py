"""Encoders and heads for segmenting camera images."""

import hashlib
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from geoprep_models.data.augment import Warp, photo_view
from geoprep_models.data.batches import Batch
from geoprep_models.networks.backbones import timm_pyramid
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.compact import by_band
from geoprep_models.networks.dinov2 import dinov2_network
from geoprep_models.networks.mit import SIZES, MixTransformer
from geoprep_models.networks.photo_encoders import resized
from geoprep_models.recipes.schema import Augment, Network

_LUMA = [0.299, 0.587, 0.114]
_MOST_REMEMBERED_BYTES = 6 << 30


def standardised(images: Tensor) -> Tensor:
    """Each image with mean 0 and deviation 1, so that exposure plays no part."""
    spread, mean = torch.std_mean(images, dim=(1, 2, 3), keepdim=True)
    return (images - mean) / (spread + 1)


class SceneEncoder(Encoder):
    """Takes grey or colour images of any size."""

    widths: list[int]
    luma: Tensor

    def __init__(self, network: Network, size: int) -> None:
        super().__init__()
        self.arrays, self.size, self.grey = ["image"], size, network.grey
        self.register_buffer("luma", by_band(_LUMA), persistent=False)

    def fitted(self, images: Tensor) -> Tensor:
        """Still from 0 to 255, but with the network's size and bands."""
        images = images.float()
        if self.grey and images.shape[1] == 3:
            images = (images * self.luma).sum(dim=1, keepdim=True)
        return resized(images, self.size).expand(-1, 1 if self.grey else 3, -1, -1)

    def view(self, batch: Batch, settings: Augment, warp: Warp | None = None) -> Batch:
        return {"image": photo_view(self.fitted(batch["image"]), settings)}

    def normalised(self, batch: Batch) -> Tensor:
        return standardised(self.fitted(batch["image"]))

    @abstractmethod
    def maps(self, normalised: Tensor) -> list[Tensor]:
        """Features as (image, channel, row, column), the finest first."""

    def forward(self, batch: Batch) -> Tensor:
        return self.maps(self.normalised(batch))[-1].mean(dim=(2, 3))


class PyramidEncoder(SceneEncoder):
    """A Mix Transformer, or a timm network's last four maps."""

    def __init__(self, network: Network) -> None:
        super().__init__(network, max(32, network.photo_size))
        name = network.photo_encoder
        if name in SIZES:
            self.network: nn.Module = MixTransformer(name)
            self.widths = list(SIZES[name][0])
        else:
            self.network, widths = timm_pyramid(name, network.pretrained, 3)
            self.widths = widths[-4:]
        self.width = self.learned_width = self.widths[-1]

    def maps(self, normalised: Tensor) -> list[Tensor]:
        return self.network(normalised.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))[-4:]


class TokenEncoder(SceneEncoder):
    """Frozen DINOv2. Its one map holds the tokens after a half, three quarters and all of its blocks."""

    frozen = True

    def __init__(self, network: Network, config: dict[str, Any], download: bool) -> None:
        super().__init__(network, max(14, network.photo_size // 14 * 14))
        self.network = dinov2_network(network.photo_encoder, config, download)
        self.width = self.learned_width = 3 * self.network.config.hidden_size
        self.widths = [self.width]
        self.memory: dict[bytes, Tensor] | None = None  # give it a dict, and it reads each image only once

    def maps(self, normalised: Tensor) -> list[Tensor]:
        if self.memory is None:
            tokens = self._tokens(normalised)
        else:
            tokens = torch.stack([self._remembered(image) for image in normalised]).to(normalised.device)
        return [tokens.float().unflatten(1, (self.size // 14, -1)).movedim(-1, 1)]

    def _remembered(self, image: Tensor) -> Tensor:
        assert self.memory is not None
        key = hashlib.blake2b(image.cpu().contiguous().numpy().data, digest_size=16).digest()
        tokens = self.memory[key] if key in self.memory else self._tokens(image[None])[0].half().cpu()
        if len(self.memory) * tokens.nbytes < _MOST_REMEMBERED_BYTES:
            self.memory[key] = tokens
        return tokens

    @torch.no_grad()
    def _tokens(self, normalised: Tensor) -> Tensor:
        states = self.network.eval()(normalised.expand(-1, 3, -1, -1), output_hidden_states=True).hidden_states
        depth = len(states) - 1
        tapped = [states[depth * quarter // 4][:, 1:] for quarter in (2, 3, 4)]
        return torch.cat([nn.functional.layer_norm(tokens, tokens.shape[-1:]) for tokens in tapped], dim=-1)


class TokenDecoder(nn.Module):
    """Lets each token weigh its neighbours and the whole image, since people label regions and not pixels."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.narrow = nn.Sequential(nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width), nn.GELU())
        self.whole = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, width, 1))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 5, padding=2, groups=width, bias=False),
                nn.BatchNorm2d(width),
                *(nn.Conv2d(width, width, 1), nn.GELU(), nn.Dropout2d(0.2), nn.Conv2d(width, width, 1)),
            )
            for _ in range(3)
        )

    def forward(self, maps: list[Tensor]) -> Tensor:
        cells = self.narrow(maps[0])
        cells = cells + self.whole(cells)
        for block in self.blocks:
            cells = cells + block(cells)
        return cells


class TagHead(nn.Module):
    """Which things are anywhere in the image, from the coarsest map."""

    def __init__(self, channels: int, tags: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(channels, 24, 1), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(24, tags))
        )

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.layers(maps[-1])
