"""DINOv2 through transformers: from pinned weights, and running no code from the Hub."""

import contextlib
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from geoprep.runtime.errors import GeoprepError

REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
}
_NAMES_SINCE_TRANSFORMERS_5 = {
    "attention.attention.query": "attention.q_proj",
    "attention.attention.key": "attention.k_proj",
    "attention.attention.value": "attention.v_proj",
    "attention.output.dense": "attention.o_proj",
    "mlp.weights_out": "mlp.down_proj",
}


def is_dinov2(name: str) -> bool:
    """A hub name or a folder, as opposed to a timm model's name."""
    return "/" in name or "\\" in name


@contextlib.contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise GeoprepError(
            f"The photo encoder {name} is neither a folder nor a model that can be fetched: {error}"
        ) from None


def dinov2_config(name: str) -> dict[str, Any]:
    from transformers import AutoConfig

    with _fetching(name):
        config = AutoConfig.from_pretrained(name, revision=REVISIONS.get(name, "main"), trust_remote_code=False)
    if config.model_type != "dinov2":
        raise GeoprepError(f"The photo encoder {name} is a {config.model_type} model, not DINOv2.")
    return config.to_diff_dict()


def dinov2_network(name: str, config: dict[str, Any], download: bool) -> Any:
    """Frozen. Without `download` its weights are random, until a run's are loaded."""
    from transformers import Dinov2Config, Dinov2Model

    if download:
        with _fetching(name):
            revision = REVISIONS.get(name, "main")
            network = Dinov2Model.from_pretrained(name, revision=revision, use_safetensors=True, use_kernels=False)
    else:
        network = Dinov2Model(Dinov2Config(**config))
    network.register_load_state_dict_pre_hook(_rename_older_weights)
    return network.requires_grad_(False)


def _rename_older_weights(network: nn.Module, weights: dict[str, Tensor], prefix: str, *rest: Any) -> None:
    """Runs saved under transformers 4 have other names, and one layer where the giant model now has two."""
    for key in [key for key in weights if key.startswith(prefix)]:
        if "mlp.weights_in" in key:
            for part, half in zip(("gate_proj", "up_proj"), weights.pop(key).chunk(2), strict=True):
                weights[key.replace("weights_in", part)] = half
        for old, new in _NAMES_SINCE_TRANSFORMERS_5.items():
            if old in key:
                weights[key.replace(old, new)] = weights.pop(key)
