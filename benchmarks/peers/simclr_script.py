"""SimCLR on torchvision's ResNet-18: channels last, fused AdamW, and mixed precision on a GPU."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision.models import resnet18
from torchvision.transforms import v2

type Views = Sequence[torch.Tensor]


class TwoViews(Dataset[Views]):
    def __init__(self, patches: torch.Tensor) -> None:
        self.patches = patches
        self.transform = v2.Compose([v2.RandomResizedCrop(32, (0.25, 1)), v2.RandomHorizontalFlip()])

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, index: int) -> Views:
        return self.transform(self.patches[index]), self.transform(self.patches[index])


def relief(patches: np.ndarray) -> torch.Tensor:
    centred = np.nan_to_num(patches - np.nanmean(patches, axis=(2, 3), keepdims=True))
    return torch.from_numpy(centred / centred.std())


def views_by_sample(patches: torch.Tensor, batch: int, workers: int) -> Iterator[Views]:
    in_workers = {"num_workers": workers, "persistent_workers": True, "pin_memory": True} if workers else {}
    loader = DataLoader(TwoViews(patches), batch, shuffle=True, drop_last=True, **in_workers)
    return itertools.chain.from_iterable(itertools.repeat(loader))


def kornia_transform(mode: str = "resample") -> nn.Module:
    from kornia import augmentation

    crop = augmentation.RandomResizedCrop((32, 32), (0.25, 1), cropping_mode=mode)
    return nn.Sequential(crop, augmentation.RandomHorizontalFlip())


def views_by_batch(patches: torch.Tensor, batch: int) -> Iterator[Views]:
    """Made on the device that holds the patches."""
    transform = kornia_transform()
    while True:
        drawn = patches[torch.randint(len(patches), (batch,), device=patches.device)]
        yield transform(drawn), transform(drawn)


def pretrain(batches: Iterable[Views], device: str) -> None:
    encoder = resnet18()
    encoder.conv1, encoder.fc = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.Identity()
    network = nn.Sequential(encoder, nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 128))
    network.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), 5e-4, weight_decay=1e-4, fused=True)
    torch.backends.cudnn.benchmark = True
    for views in batches:
        both = torch.cat([view.to(device, non_blocking=True) for view in views])
        partners = torch.arange(len(both), device=device).roll(len(both) // 2)
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            embeddings = functional.normalize(network(both))
            loss = functional.cross_entropy((embeddings @ embeddings.T / 0.07).fill_diagonal_(-torch.inf), partners)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
