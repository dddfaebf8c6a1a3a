"""Encoders of patches and tiles."""

import torch
from torch import Tensor, nn

from geoprep_models.data.augment import Warp, aspect_pairs, terrain_view
from geoprep_models.data.batches import Batch
from geoprep_models.networks.backbones import ReliefTrunk
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.compact import CompactTrunk, by_band
from geoprep_models.networks.dense_inputs import TileInputs
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.networks.unet import Pyramid
from geoprep_models.recipes.schema import Augment, Network


class PatchEncoder(Encoder):
    """A trunk for each patch array, and the level of each band at the centre."""

    mean: Tensor
    spread: Tensor

    def __init__(self, specs: dict[str, ArraySpec], network: Network, bands: list[str]) -> None:
        super().__init__()
        self.arrays, self.aspects = list(specs), aspect_pairs(bands)
        trunks = {
            name: CompactTrunk(spec, network.width)
            if network.encoder == "compact"
            else ReliefTrunk(spec, network.encoder, network.pretrained)
            for name, spec in specs.items()
        }
        self.trunks = nn.ModuleDict(trunks)
        first = specs[self.arrays[0]]
        self.register_buffer("mean", torch.tensor(first.mean), persistent=False)
        self.register_buffer("spread", torch.tensor(first.spread), persistent=False)
        for name, spec in specs.items():
            self.register_buffer(f"step_{name}", by_band(spec.step), persistent=False)
        self.learned_width = sum(trunk.width for trunk in trunks.values())
        self.width = self.learned_width + 4 * first.shape[0]

    def view(self, batch: Batch, settings: Augment, warp: Warp | None = None) -> Batch:
        return terrain_view(
            batch, {name: self.get_buffer(f"step_{name}") for name in self.arrays}, settings, warp, self.aspects
        )

    def normalised(self, batch: Batch) -> Tensor:
        return own_relief(batch[self.arrays[0]])

    def levels(self, centre: Tensor) -> Tensor:
        """Each band's standard score and three soft steps of it, so that a linear head can pick a depth zone."""
        score = ((centre - self.mean) / self.spread).nan_to_num(0).clamp(-6, 6)
        return torch.cat([score, *(torch.tanh(2 * (score - edge)) for edge in (-1, 0, 1))], dim=-1)

    def forward(self, batch: Batch) -> Tensor:
        features = [trunk(batch[name]) for name, trunk in self.trunks.items()]
        return torch.cat([*features, self.levels(centre_of(batch[self.arrays[0]]))], dim=1)


def centre_of(patches: Tensor) -> Tensor:
    """Each band's mean over the known cells of the central 4 x 4 (3 x 3 in an odd patch)."""
    size = patches.shape[-1]
    middle = slice(max((size - 3) // 2, 0), size // 2 + 2)
    cells = patches[..., middle, middle]
    return cells.nan_to_num(0).sum(dim=(2, 3)) / (~cells.isnan()).sum(dim=(2, 3))


class TileEncoder(Encoder):
    """A U-Net's first half. Its features are the means of all its maps, and of the scaled bands."""

    step: Tensor

    def __init__(self, spec: ArraySpec, network: Network, bands: list[str]) -> None:
        super().__init__()
        self.arrays, self.aspects = ["image"], aspect_pairs(bands)
        self.inputs = TileInputs(spec, network)
        self.pyramid = Pyramid(self.inputs.channels, network)
        self.register_buffer("step", by_band(spec.step), persistent=False)
        self.learned_width = sum(self.pyramid.widths)
        self.width = self.learned_width + self.inputs.channels

    def view(self, batch: Batch, settings: Augment, warp: Warp | None = None) -> Batch:
        tiles = terrain_view(batch, {"image": self.step}, settings, warp, self.aspects)["image"]
        lift = torch.empty(len(tiles), 1, 1, 1, device=tiles.device).uniform_(-settings.level, settings.level)
        return {"image": tiles + lift * self.inputs.spread}

    def normalised(self, batch: Batch) -> Tensor:
        return own_relief(batch["image"])

    def forward(self, batch: Batch) -> Tensor:
        inputs = self.inputs(batch["image"])
        return torch.cat([maps.mean(dim=(2, 3)) for maps in (*self.pyramid(inputs), inputs)], dim=1)


def own_relief(heights: Tensor) -> Tensor:
    """Each sample with mean 0 and deviation 1."""
    relief = heights - heights.nanmean(dim=(2, 3), keepdim=True)
    return relief / (relief.square().nanmean(dim=(2, 3), keepdim=True).sqrt() + 1e-6)
