"""Which device to use, and at what precision."""

import re
from typing import Literal

import torch

from geoprep.runtime.errors import GeoprepError


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """By default CUDA, else MPS, else the CPU."""
    counts = {"cuda": torch.cuda.is_available() and torch.cuda.device_count(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        return torch.device(next((kind for kind, count in counts.items() if count), "cpu"))
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", str(name)):
        raise GeoprepError(f"The device is {name!r}; choose from auto, cpu, mps, cuda or, for one of several, cuda:1.")
    device = torch.device(name)
    if (device.index or 0) >= counts.get(device.type, 1):
        raise GeoprepError(f"The device {name} was asked for, but torch does not find it. Ask for auto or cpu.")
    return device


def precision_for(device: torch.device) -> Literal["32-true", "16-mixed", "bf16-mixed"]:
    """Mixed precision on CUDA only: on most CPUs it is slower."""
    if device.type != "cuda":
        return "32-true"
    return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
