"""Which device to use, and at what precision."""

from typing import Literal

import torch

from geoprep.runtime.errors import GeoprepError, require_choice


def choose_device(name: str = "auto") -> torch.device:
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    require_choice("device", name, ["auto", *found])
    if name == "auto":
        name = next(kind for kind, present in found.items() if present)
    if not found[name]:
        raise GeoprepError(f"The device {name} was asked for, but torch finds none. Use --set device=auto.")
    return torch.device(name)


def precision_for(device: torch.device) -> Literal["32-true", "16-mixed", "bf16-mixed"]:
    """Mixed precision on CUDA only: on most CPUs it is slower."""
    if device.type != "cuda":
        return "32-true"
    return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
