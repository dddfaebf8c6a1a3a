"""Training in several processes, started by torchrun or by Slurm's srun."""

import contextlib
import datetime
import os
from collections.abc import Iterator
from typing import Any

import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed

from geoprep.runtime.errors import GeoprepError
from geoprep_models.data.loading import rank_and_ranks

_PATIENCE = datetime.timedelta(days=1)  # the others wait while the first evaluates


def _launcher() -> Any:
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    return SLURMEnvironment(auto_requeue=False) if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 else None


@contextlib.contextmanager
def joined(device: torch.device) -> Iterator[int]:
    """Yield this process's rank, which is 0 if it is alone."""
    launcher = _launcher()
    if distributed.is_initialized() or launcher is None or launcher.world_size() == 1:
        yield rank_and_ranks()[0]
        return
    os.environ |= {"MASTER_ADDR": launcher.main_address, "MASTER_PORT": str(launcher.main_port)}
    if device.type == "cuda":
        torch.cuda.set_device(launcher.local_rank())
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(
        backend, timeout=_PATIENCE, world_size=launcher.world_size(), rank=launcher.global_rank()
    )
    try:
        yield launcher.global_rank()
    finally:
        distributed.destroy_process_group()


def from_first(value: Any = None) -> Any:
    """The first rank's value, on every rank. Its error is raised on the others."""
    box = [value]
    if rank_and_ranks()[1] > 1:
        distributed.broadcast_object_list(box)
    if isinstance(box[0], GeoprepError) and box[0] is not value:
        raise box[0]
    return box[0]


def trainer_settings() -> dict[str, Any]:
    ranks, launcher = rank_and_ranks()[1], _launcher()
    if ranks == 1:
        return {"devices": 1, "plugins": [LightningEnvironment()]}  # whatever scheduler started this one process
    nodes = int(os.environ.get("GROUP_WORLD_SIZE") or os.environ.get("SLURM_STEP_NUM_NODES", "1"))
    # A head that is fitted afterwards gets no gradient.
    strategy = DDPStrategy(cluster_environment=launcher, find_unused_parameters=True, broadcast_buffers=False)
    return {"devices": ranks // nodes, "num_nodes": nodes, "strategy": strategy, "use_distributed_sampler": False}
