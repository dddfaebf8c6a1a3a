"""Encoders of patches and tiles."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoprep_models.data.augment import Warp, aspect_pairs, terrain_view
from geoprep_models.data.batches import Batch
from geoprep_models.networks.backbones import ReliefTrunk
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.compact import CompactTrunk, by_band
from geoprep_models.networks.dense import patch_count, strided_sums
from geoprep_models.networks.dense_inputs import TileInputs
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.networks.statistics import TerrainStatistics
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
            if network.encoder != "none"
        }
        self.trunks = nn.ModuleDict(trunks)
        first = specs[self.arrays[0]]
        self.register_buffer("mean", by_band(first.mean), persistent=False)
        self.register_buffer("spread", by_band(first.spread), persistent=False)
        for name, spec in specs.items():
            self.register_buffer(f"step_{name}", by_band(spec.step), persistent=False)
        self.learned_width = sum(trunk.width for trunk in trunks.values())
        statistics = {name: TerrainStatistics(spec) for name, spec in specs.items() if network.statistics}
        self.statistics = nn.ModuleDict(statistics)
        self.width = self.learned_width + sum(part.width for part in statistics.values()) + 4 * first.shape[0]
        self.sizes = {name: spec.shape[1] for name, spec in specs.items()}
        self.level = self.width - 4
        self.levels = range(self.level, self.level - 4 * first.shape[0], -4)
        self.runs_densely = network.encoder in ("compact", "none")

    def view(self, batch: Batch, settings: Augment, warp: Warp | None = None) -> Batch:
        return terrain_view(
            batch, {name: self.get_buffer(f"step_{name}") for name in self.sizes}, settings, warp, self.aspects
        )

    def normalised(self, batch: Batch) -> Tensor:
        return own_relief(batch[self.arrays[0]])

    def learned(self, batch: Batch) -> Tensor:
        return torch.cat([trunk(batch[name]) for name, trunk in self.trunks.items()], dim=1)

    def _given(self, fields: Batch, gaps: dict[str, int]) -> Tensor:
        """The statistics; then each band's level at the centre, and three soft steps of it for a linear head."""
        first, size = self.arrays[0], self.sizes[self.arrays[0]]
        cells = torch.cat([(fields[first] - self.mean).nan_to_num(0), (~fields[first].isnan()).float()], dim=1)
        count = min(size, 4 - size % 2)
        gap = gaps[first]
        shape = patch_count(cells, size, gaps[first])
        # The whole patch stands in where the centre has no data.
        sums = strided_sums(cells, (size - count) // 2, count, gap, shape) + 1e-9 * strided_sums(
            cells, 0, size, gap, shape
        )
        total, weight = sums.chunk(2, dim=1)
        score = (total / weight.clamp(min=1e-10) / self.spread).clamp(-30, 30)
        statistics = [part(fields[name], gaps[name]) for name, part in self.statistics.items()]
        steps = torch.stack([score, *(torch.tanh(2 * (score - edge)) for edge in (-1, 0, 1))], dim=2)
        return torch.cat([*statistics, steps.flip(1).flatten(1, 2)], dim=1)  # the first band's come last

    def forward(self, batch: Batch) -> Tensor:
        learned = (trunk(batch[name]) for name, trunk in self.trunks.items())
        return torch.cat([*learned, self._given(batch, dict.fromkeys(self.arrays, 1)).flatten(1)], dim=1)

    def dense(self, fields: Batch, gaps: dict[str, int], weight: Tensor) -> Tensor:
        """`weight @ features` for every patch in the fields, as (1, row, column, output)."""
        total = functional.linear(self._given(fields, gaps).movedim(1, -1), weight[:, self.learned_width :])
        return self.add_learned(total, fields, gaps, weight)

    def add_learned(self, total: Tensor, fields: Batch, gaps: dict[str, int], weight: Tensor) -> Tensor:
        """The trunks' part of `dense`, added to `total` in place."""
        used = 0
        for name, trunk in self.trunks.items():
            assert isinstance(trunk, CompactTrunk)
            part, used = weight[:, used : used + trunk.width], used + trunk.width
            rows = part.any(dim=1).nonzero()[:, 0]
            if len(rows) == len(weight):
                total += trunk.dense(fields[name], gaps[name], part).movedim(1, -1)
            elif len(rows):
                total[..., rows] += trunk.dense(fields[name], gaps[name], part[rows]).movedim(1, -1)
        return total


class TileEncoder(Encoder):
    """A U-Net's first half. Its features are the means of all its maps, and of the scaled bands."""

    step: Tensor

    def __init__(self, spec: ArraySpec, network: Network, bands: list[str]) -> None:
        super().__init__()
        self.arrays, self.aspects = ["image"], aspect_pairs(bands)
        self.inputs = TileInputs(spec, network)
        self.pyramid = Pyramid(self.inputs.channels, network)
        self.register_buffer("step", by_band(spec.step), persistent=False)
        self.level = self.learned_width = sum(self.pyramid.widths)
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
