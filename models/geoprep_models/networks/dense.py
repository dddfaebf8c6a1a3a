"""Pieces for running a patch encoder over a whole raster.

In a field, the patch at output cell (r, c) has its cell (i, j) at (r + gap * i, c + gap * j).
"""

from torch import Tensor


def strided_sums(field: Tensor, start: int, count: int, gap: int, shape: tuple[int, int]) -> Tensor:
    """For each output cell, the sum over `count` x `count` cells of its patch, from (start, start)."""
    for axis, length in zip((-2, -1), shape, strict=True):
        if length == 1 and gap == 1:
            field = field.narrow(axis, start, count).sum(dim=axis, keepdim=True)
            continue
        # Sums over 1, 2, 4... cells are built by doubling, and those that make up `count` are added.
        total = None
        done = 0
        width = 1
        runs = field.narrow(axis, start * gap, length + (count - 1) * gap)
        while done < count:
            if count & width:
                part = runs.narrow(axis, done * gap, length)
                total, done = part if total is None else total + part, done + width
            if done < count:
                kept = runs.shape[axis] - width * gap
                runs = runs.narrow(axis, 0, kept) + runs.narrow(axis, width * gap, kept)
                width = 2 * width
        assert total is not None
        field = total
    return field


def patch_count(field: Tensor, size: int, gap: int) -> tuple[int, int]:
    """The rows and columns of patches that a field holds."""
    return field.shape[-2] - (size - 1) * gap, field.shape[-1] - (size - 1) * gap


def corner_differences(heights: Tensor, gap: int) -> tuple[Tensor, Tensor, Tensor]:
    """The rise to the east and to the south, and the twist, of each 2 x 2 of cells."""
    across = heights[..., gap:] - heights[..., :-gap]
    down = heights[..., gap:, :] - heights[..., :-gap, :]
    upper, lower = across[..., :-gap, :], across[..., gap:, :]
    return (upper + lower) / 2, (down[..., :-gap] + down[..., gap:]) / 2, (lower - upper) / 2
