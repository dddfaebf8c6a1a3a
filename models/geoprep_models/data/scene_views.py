"""Random views of camera images and their masks. Images are float, from 0 to 255; masks hold indices, -1 ignored."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_WINDOW = 0.625  # of the side, so that nine windows overlap
_BLOCKS, _HIDDEN = 8, 0.7  # masked-image consistency: 64 of 512 pixels to a block


def _draws(like: Tensor, low: float = 0, high: float = 1) -> Tensor:
    return torch.empty(len(like), 1, 1, 1, device=like.device).uniform_(low, high)


def windows(images: Tensor, masks: Tensor, least_area: float, rarity: Tensor | None) -> tuple[Tensor, Tensor]:
    """Crop, resize and mirror. With `rarity` by class, half of the crops are the window of nine with the rarest mix."""
    count = len(images)
    side = _draws(images, least_area, 1).sqrt().view(count, 1)
    centre = (1 - side) * (2 * torch.rand(count, 2, device=images.device) - 1)
    if rarity is not None:
        rare = functional.adaptive_avg_pool2d((rarity[masks] * (masks >= 0))[:, None], 16)
        best = functional.avg_pool2d(rare, 10, 3).flatten(1).argmax(dim=1)
        chosen = _draws(images).view(count, 1) < 0.5
        centre = torch.where(chosen, (torch.stack([best % 3, best // 3], dim=1) - 1) * (1 - _WINDOW), centre)
        side = torch.where(chosen, _WINDOW, side)
    zoom = torch.diag_embed(torch.cat([side * (_draws(images).view(count, 1) - 0.5).sign(), side], dim=1))
    with torch.autocast(images.device.type, enabled=False):  # half precision cannot tell 512 columns apart
        grid = functional.affine_grid(torch.cat([zoom, centre[..., None]], 2), list(images.shape), align_corners=False)
    cropped = functional.grid_sample(masks[:, None].float(), grid, "nearest", "border", align_corners=False)
    return functional.grid_sample(images, grid, "bilinear", "border", align_corners=False), cropped[:, 0].long()


def relit(images: Tensor, strength: float) -> Tensor:
    """Another tone curve, uneven light, blur or sharpening, and grain."""
    if not strength:
        return images
    soft = functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    images = torch.lerp(images, soft, _draws(images, -strength, 2 * strength)).clamp(min=0)
    level = images.mean(dim=(1, 2, 3), keepdim=True) + 1
    light = torch.randn(len(images), 1, 3, 3, device=images.device) * strength / 4
    light = functional.interpolate(light, images.shape[2:], mode="bilinear", align_corners=True).exp()
    toned = level * (images / level) ** _draws(images, -strength, strength).exp() * light
    return toned + torch.randn_like(images) * level * _draws(images, 0, 0.03 * strength)


def with_rover(
    images: Tensor, masks: Tensor, chance: float, real: tuple[Tensor, Tensor] | None
) -> tuple[Tensor, Tensor]:
    """Paste rover parts, whose pixels are then ignored: real images and their rover masks, or drawn struts."""
    level = images.mean(dim=(1, 2, 3), keepdim=True)
    if real:
        picks = torch.randint(len(real[0]), (len(images),), device=images.device)
        parts, covered = real[0][picks], real[1][picks]
        parts = parts * level / (parts.mean(dim=(1, 2, 3), keepdim=True) + 1)
    else:
        parts, covered = images, torch.zeros_like(images[:, :1], dtype=torch.bool)
        x, y = (torch.linspace(0, 1, side, device=images.device) for side in images.shape[:1:-1])
        middle = _draws(images), _draws(images, 0.6, 1)
        for _ in range(8):
            angle = _draws(images, 0, math.pi)
            east, south = (place + _draws(images, -0.2, 0.2) for place in middle)
            along = (x - east) * angle.cos() + (y[:, None] - south) * angle.sin()
            across = (y[:, None] - south) * angle.cos() - (x - east) * angle.sin()
            strut = (along.abs() < _draws(images, 0.05, 0.3)) & (across.abs() < _draws(images, 0.01, 0.08))
            parts = torch.where(strut, level * 2.2 * _draws(images) ** 2, parts)
            covered = covered | strut
    covered = covered & (_draws(images) < chance)
    return torch.where(covered, parts, images), masks.masked_fill(covered[:, 0], -1)


def half_of_the_classes(masks: Tensor, classes: int) -> Tensor:
    """ClassMix: which pixels belong to a random half, rounded up, of the classes in their image."""
    present = (masks.flatten(1)[:, None] == torch.arange(classes, device=masks.device)[:, None]).any(dim=2)
    ranks = (torch.rand(present.shape, device=masks.device) + ~present).argsort(dim=1).argsort(dim=1)
    chosen = present & (2 * ranks < present.sum(dim=1, keepdim=True))
    return chosen.gather(1, masks.flatten(1).clamp(min=0)).view_as(masks) & (masks >= 0)


def class_mixed(
    shown: Tensor, labels: Tensor, weights: Tensor, source: Tensor, masks: Tensor, classes: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Paste half of a source image's classes onto each pseudo-labelled one. Pasted labels have full weight."""
    picks = torch.arange(len(shown), device=shown.device) % len(source)
    pasted = half_of_the_classes(masks[picks], classes)
    mixed = torch.where(pasted[:, None], source[picks], shown)
    return mixed, torch.where(pasted, masks[picks], labels), torch.where(pasted, 1, weights)


def mostly_hidden(normalised: Tensor) -> Tensor:
    shown = torch.rand(len(normalised), 1, _BLOCKS, _BLOCKS, device=normalised.device) > _HIDDEN
    return normalised * functional.interpolate(shown.float(), normalised.shape[2:])
