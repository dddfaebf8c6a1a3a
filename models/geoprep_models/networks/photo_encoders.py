"""Encoders of camera images."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep_models.data.augment import Warp, photo_view
from geoprep_models.data.batches import Batch
from geoprep_models.networks.backbones import timm_trunk, trial_output
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.compact import by_band
from geoprep_models.networks.dinov2 import dinov2_network
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.recipes.schema import Augment, Network

_IMAGENET = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]


def resized(images: Tensor, size: int) -> Tensor:
    images = images.float()
    return (
        images
        if images.shape[2:] == (size, size)
        else functional.interpolate(images, (size, size), mode="bilinear", antialias=True)
    )


class CameraEncoder(Encoder):
    """Resizes and scales photos for its network."""

    mean: Tensor
    spread: Tensor

    def __init__(self, array: str, size: int, mean: list[float], spread: list[float]) -> None:
        super().__init__()
        self.arrays, self.size = [array], size
        self.register_buffer("mean", by_band(mean), persistent=False)
        self.register_buffer("spread", by_band(spread), persistent=False)

    def view(self, batch: Batch, settings: Augment, warp: Warp | None = None) -> Batch:
        return {self.arrays[0]: photo_view(resized(batch[self.arrays[0]], self.size), settings)}

    def normalised(self, batch: Batch) -> Tensor:
        scaled = (resized(batch[self.arrays[0]], self.size) - self.mean) / self.spread
        return scaled.contiguous(memory_format=torch.channels_last)


class PhotoEncoder(CameraEncoder):
    """Four strided convolutions, or a timm network."""

    def __init__(self, array: str, spec: ArraySpec, network: Network) -> None:
        super().__init__(array, min(network.photo_size, spec.shape[1]), spec.mean, spec.spread)
        shape = (spec.shape[0], self.size, self.size)
        if network.photo_encoder == "compact":
            layers: list[nn.Module] = []
            for stage in range(1, 5):
                before, after = network.width * (stage - 1) or spec.shape[0], network.width * stage
                layers += [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
            self.network: nn.Module = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        else:
            self.network = timm_trunk(network.photo_encoder, network.pretrained, shape)
        self.width = self.learned_width = trial_output(self.network, network.photo_encoder, shape).shape[1]

    def forward(self, batch: Batch) -> Tensor:
        return self.network(self.normalised(batch).nan_to_num(0))


class GreyPhotoEncoder(CameraEncoder):
    """Another encoder, shown each photo in grey as if it were the relief of a patch."""

    def __init__(self, spec: ArraySpec, shared: Encoder, patches: dict[str, ArraySpec]) -> None:
        super().__init__("photo", max(patch.shape[1] for patch in patches.values()), spec.mean, spec.spread)
        self.shared, self._patches = shared, patches
        self.width = self.learned_width = shared.learned_width

    def as_patches(self, batch: Batch) -> Batch:
        grey = self.normalised(batch).mean(dim=1, keepdim=True)
        grey = grey / (grey.diff(dim=3).abs().mean(dim=(2, 3), keepdim=True) + 0.02)
        return {
            name: resized(grey, spec.shape[1]) * by_band(spec.step).to(grey.device)
            for name, spec in self._patches.items()
        }

    def forward(self, batch: Batch) -> Tensor:
        return self.shared.learned(self.as_patches(batch))


class Dinov2Encoder(CameraEncoder):
    """Frozen. The features are the class token and the mean of the others."""

    frozen = True

    def __init__(self, array: str, network: Network, config: dict[str, Any], download: bool) -> None:
        super().__init__(array, max(14, network.photo_size // 14 * 14), *_IMAGENET)
        self.network = dinov2_network(network.photo_encoder, config, download)
        self.width = self.learned_width = 2 * self.network.config.hidden_size

    def forward(self, batch: Batch) -> Tensor:
        tokens = self.network.eval()(self.normalised(batch)).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)
