"""timm networks as trunks."""

import itertools
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep.runtime.errors import GeoprepError
from geoprep_models.networks.compact import by_band
from geoprep_models.networks.inputs import ArraySpec


def _timm_network(name: str, pretrained: bool, **settings: Any) -> Any:
    import timm

    try:
        network = timm.create_model(name, pretrained=pretrained, **settings)
    except Exception as error:  # each architecture, and each way that a download fails, has its own
        doing = "built with its weights, which must be downloaded once" if pretrained else "built"
        raise GeoprepError(f"The encoder {name} cannot be {doing} ({type(error).__name__}: {error}).") from None
    for path, layer in list(network.named_modules()):
        if SmallMapConv.can_replace(layer):
            network.set_submodule(path, SmallMapConv.like(layer))
    return network.to(memory_format=torch.channels_last)


def _takes_one_size(name: str) -> bool:
    """As vision transformers do."""
    import timm

    if not timm.is_model(name):
        raise GeoprepError(f"The encoder {name!r} is unknown. Use compact, or a timm model such as resnet18.")
    return bool(timm.get_pretrained_cfg_value(timm.models.get_arch_name(name), "fixed_input_size"))


def timm_trunk(name: str, pretrained: bool, shape: tuple[int, int, int]) -> nn.Module:
    """Gives one row of features for each input of (band, row, column)."""
    size = {"img_size": shape[1:]} if _takes_one_size(name) else {}
    return _timm_network(name, pretrained, in_chans=shape[0], num_classes=0, **size)


def timm_pyramid(name: str, pretrained: bool, bands: int) -> tuple[nn.Module, list[int]]:
    """A network that gives ever coarser maps of an input of any size, and their widths."""
    if _takes_one_size(name):
        raise GeoprepError(f"{name} takes only one size, so it cannot segment. Use a network such as resnet18.")
    network = _timm_network(name, pretrained, in_chans=bands, features_only=True)
    trial_output(network, name, (bands, 64, 64))
    return network, list(network.feature_info.channels())


@torch.no_grad()
def trial_output(network: nn.Module, name: str, shape: tuple[int, int, int]) -> Any:
    try:
        return network.eval()(torch.zeros(1, *shape))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise GeoprepError(
            f"The encoder {name} cannot take inputs of {shape[1]} x {shape[2]} ({error}). Use larger ones, or another."
        ) from None
    finally:
        network.train()


class SmallMapConv(nn.Conv2d):
    """A padded 3 x 3 convolution that, on maps of 2 x 2 or less, skips the weights that would only meet padding."""

    @staticmethod
    def can_replace(layer: nn.Module) -> bool:
        plain = type(layer) is nn.Conv2d and layer.groups == 1 and layer.dilation == (1, 1)
        return plain and layer.kernel_size == (3, 3) and layer.padding == (1, 1)

    @classmethod
    def like(cls, layer: nn.Conv2d) -> Self:
        """With the layer's own weights."""
        twin = cls(layer.in_channels, layer.out_channels, 3, (layer.stride[0], layer.stride[1]), 1, device="meta")
        twin.weight, twin.bias = layer.weight, layer.bias
        return twin

    def forward(self, input: Tensor) -> Tensor:
        count, _, height, width = input.shape
        if max(height, width) > 2 or input.device.type != "cpu":
            return super().forward(input)
        rows, columns = range(0, height, self.stride[0]), range(0, width, self.stride[1])
        cells = input.permute(0, 2, 3, 1).reshape(count, -1)
        taps = self.weight.permute(0, 2, 3, 1)
        outputs = [
            functional.linear(cells, taps[:, 1 - i : 1 - i + height, 1 - j : 1 - j + width].flatten(1), self.bias)
            for i, j in itertools.product(rows, columns)
        ]
        return torch.stack(outputs, dim=1).view(count, len(rows), len(columns), -1).permute(0, 3, 1, 2)


class ReliefTrunk(nn.Module):
    """A timm network on relief: each patch minus its mean, in units of the usual relief."""

    relief: Tensor

    def __init__(self, spec: ArraySpec, name: str, pretrained: bool) -> None:
        super().__init__()
        self.register_buffer("relief", by_band(spec.relief), persistent=False)
        self.network = timm_trunk(name, pretrained, spec.shape)
        self.width: int = trial_output(self.network, name, spec.shape).shape[1]

    def forward(self, heights: Tensor) -> Tensor:
        relief = ((heights - heights.nanmean(dim=(2, 3), keepdim=True)) / self.relief).nan_to_num(0)
        return self.network(relief.contiguous(memory_format=torch.channels_last))
