"""timm networks as trunks."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep.runtime.errors import GeoprepError
from geoprep_models.networks.compact import by_band
from geoprep_models.networks.inputs import ArraySpec


def timm_network(name: str, pretrained: bool, **settings: object) -> nn.Module:
    import timm

    if not timm.is_model(name):
        raise GeoprepError(f"The encoder {name!r} is unknown. Use compact, or a timm model such as resnet18.")
    network = timm.create_model(name, pretrained=pretrained, **settings)  # type: ignore[arg-type]
    for module in network.modules():
        if type(module) is nn.Conv2d and (module.kernel_size, module.padding, module.dilation, module.groups) == (
            (3, 3),
            (1, 1),
            (1, 1),
            1,
        ):
            module.__class__ = SmallMapConv
    return network.to(memory_format=torch.channels_last)


class SmallMapConv(nn.Conv2d):
    """A padded 3 x 3 convolution that, on maps of 2 x 2 or less, skips the weights that would only meet padding."""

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
        self.network = timm_network(name, pretrained, in_chans=spec.shape[0], num_classes=0)
        with torch.no_grad():
            self.width: int = self.network.eval()(torch.zeros(1, *spec.shape)).shape[1]
        self.network.train()

    def forward(self, heights: Tensor) -> Tensor:
        relief = ((heights - heights.nanmean(dim=(2, 3), keepdim=True)) / self.relief).nan_to_num(0)
        return self.network(relief.contiguous(memory_format=torch.channels_last))
