"""Tensors on disk, as safetensors: nothing is ever unpickled."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.outputs.disk import sync


def save_tensors(path: Path, tensors: dict[str, Tensor], facts: Any = None) -> None:
    """Replace the file in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    plain = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    save_file(plain, draft, {"facts": json.dumps(facts)})
    draft.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes files that only their owner can read
    sync([draft])  # a checkpoint has no checksum until its run is finished
    draft.replace(path)


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """Copies, since Windows cannot rename or replace a file while a tensor maps it."""
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, json.loads(file.metadata()["facts"])
    except (SafetensorError, FileNotFoundError) as error:
        raise GeoprepError(f"{path} is missing or damaged ({error}). Restore it, or train again.") from None


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {
        name.removeprefix(f"{prefix}/"): tensor for name, tensor in tensors.items() if name.startswith(f"{prefix}/")
    }
