"""SimCLR as it is usually scripted: torchvision's ResNet-18, with transforms applied sample by sample."""

import itertools
import time

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision.models import resnet18
from torchvision.transforms import v2


class TwoViews(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    def __init__(self, patches: torch.Tensor) -> None:
        self.patches = patches
        self.transform = v2.Compose([v2.RandomResizedCrop(32, (0.25, 1)), v2.RandomHorizontalFlip()])

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return self.transform(self.patches[index]), self.transform(self.patches[index])


def relief(patches: np.ndarray) -> torch.Tensor:
    centred = np.nan_to_num(patches - np.nanmean(patches, axis=(2, 3), keepdims=True))
    return torch.from_numpy(centred / centred.std())


def pretrain(patches: torch.Tensor, steps: int, device: str = "cpu", workers: int = 0) -> tuple[nn.Module, list[float]]:
    """The encoder, and the clock after each step."""
    torch.manual_seed(0)
    encoder = resnet18()
    encoder.conv1, encoder.fc = nn.Conv2d(1, 64, 7, 2, 3, bias=False), nn.Identity()
    network = nn.Sequential(encoder, nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 128)).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 5e-4, weight_decay=1e-4)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps, 1e-5)
    loader = DataLoader(
        TwoViews(patches), 256, shuffle=True, drop_last=True, num_workers=workers, persistent_workers=workers > 0
    )
    clock = []
    for views in itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), steps):
        embeddings = functional.normalize(network(torch.cat(views).to(device)))
        logits = (embeddings @ embeddings.T / 0.07).fill_diagonal_(-torch.inf)
        loss = functional.cross_entropy(logits, torch.arange(512, device=device).roll(256))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        loss.item()
        clock.append(time.perf_counter())
    return encoder.eval().cpu(), clock
