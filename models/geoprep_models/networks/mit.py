"""SegFormer's Mix Transformer encoder and its all-MLP decoder (Xie et al., 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

# The width and the number of blocks of each stage.
_WIDE = (64, 128, 320, 512)
SIZES = {
    "mit-b0": ((32, 64, 160, 256), (2, 2, 2, 2)),
    "mit-b1": (_WIDE, (2, 2, 2, 2)),
    "mit-b2": (_WIDE, (3, 4, 6, 3)),
    "mit-b3": (_WIDE, (3, 4, 18, 3)),
    "mit-b4": (_WIDE, (3, 8, 27, 3)),
    "mit-b5": (_WIDE, (3, 6, 40, 3)),
}
_HEADS, _REDUCTIONS = (1, 2, 5, 8), (8, 4, 2, 1)


def _convolved(layer: nn.Module, cells: Tensor) -> Tensor:
    """Cells are (image, row, column, channel) throughout, which is also how fast convolutions want them in memory."""
    return layer(cells.movedim(-1, 1)).movedim(1, -1)


class _Attention(nn.Module):
    """Every cell attends to a coarser copy of the map."""

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.shrink = nn.Conv2d(width, width, reduction, reduction) if reduction > 1 else None
        self.norm = nn.LayerNorm(width) if reduction > 1 else nn.Identity()

    def forward(self, cells: Tensor) -> Tensor:
        coarse = cells if self.shrink is None else self.norm(_convolved(self.shrink, cells))
        parts = (self.query(cells), self.key(coarse), self.value(coarse))
        query, key, value = (part.flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        return self.out(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(cells.shape))


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__()
        self.before, self.attention = nn.LayerNorm(width), _Attention(width, heads, reduction)
        self.between, self.widen = nn.LayerNorm(width), nn.Linear(width, 4 * width)
        self.mix = nn.Conv2d(4 * width, 4 * width, 3, padding=1, groups=4 * width)
        self.narrow = nn.Linear(4 * width, width)

    def forward(self, cells: Tensor) -> Tensor:
        cells = cells + self.attention(self.before(cells))
        return cells + self.narrow(functional.gelu(_convolved(self.mix, self.widen(self.between(cells)))))


class MixTransformer(nn.Module):
    """Gives maps at a quarter, an eighth, a sixteenth and a thirty-second of the image's size."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.widths, depths = SIZES[name]
        self.embeddings, self.stages = nn.ModuleList(), nn.ModuleList()
        for stage, (before, width) in enumerate(zip((3, *self.widths), self.widths, strict=False)):
            self.embeddings.append(nn.Conv2d(before, width, 3, 2, 1) if stage else nn.Conv2d(before, width, 7, 4, 3))
            blocks = (_Block(width, _HEADS[stage], _REDUCTIONS[stage]) for _ in range(depths[stage]))
            self.stages.append(nn.Sequential(nn.LayerNorm(width), *blocks, nn.LayerNorm(width)))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.trunc_normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [images]
        for embedding, stage in zip(self.embeddings, self.stages, strict=True):
            maps.append(stage(embedding(maps[-1]).movedim(1, -1)).movedim(-1, 1))
        return maps[1:]


class MlpDecoder(nn.Module):
    """Projects each map, enlarges it, and fuses them all. Those steps are linear, so enlarging can come last."""

    def __init__(self, widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.width = width
        self.projections = nn.ModuleList(nn.Linear(own, width) for own in widths)
        self.fuse = nn.Conv2d(len(widths) * width, width, 1, bias=False)  # the coarsest map's channels come first
        self.finish = nn.Sequential(nn.BatchNorm2d(width), nn.ReLU(inplace=True), nn.Dropout2d(0.1))

    def forward(self, maps: list[Tensor]) -> Tensor:
        total = torch.zeros((), device=maps[0].device)
        shares = self.fuse.weight.flatten(1).chunk(len(maps), dim=1)[::-1]
        for cells, projection, share in zip(maps, self.projections, shares, strict=True):
            assert isinstance(projection, nn.Linear)
            fused = functional.linear(cells.movedim(1, -1), share @ projection.weight, share @ projection.bias).movedim(
                -1, 1
            )
            same = fused.shape == total.shape or not total.ndim
            total = total + (fused if same else functional.interpolate(fused, maps[0].shape[2:], mode="bilinear"))
        return self.finish(total)
