"""Lightning Fabric in one process, or in several that torchrun or Slurm's srun started."""

import contextlib
import datetime
import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import distributed

from geoprep.runtime.errors import GeoprepError
from geoprep_models.data.devices import precision_for
from geoprep_models.data.loading import rank_and_ranks

if TYPE_CHECKING:
    from lightning.fabric import Fabric

_PATIENCE = datetime.timedelta(days=1)  # the others wait while the first evaluates


def _slurm_as_torchrun() -> dict[str, str]:
    """The variables that torchrun would have set, if srun started several tasks, however they are spread."""
    given = os.environ
    if ("WORLD_SIZE" in given and "RANK" in given) or int(given.get("SLURM_STEP_NUM_TASKS", "1")) == 1:
        return {}
    from lightning.fabric.plugins.environments import SLURMEnvironment

    nodes = given.get("SLURM_STEP_NODELIST") or given.get("SLURM_NODELIST", "localhost")
    return {
        "WORLD_SIZE": given["SLURM_STEP_NUM_TASKS"],
        "RANK": given["SLURM_PROCID"],
        "LOCAL_RANK": given["SLURM_LOCALID"],
        "MASTER_ADDR": given.get("MASTER_ADDR") or SLURMEnvironment.resolve_root_node_address(nodes),
        "MASTER_PORT": given.get("MASTER_PORT") or str(15_000 + int(given.get("SLURM_JOB_ID", "0")) % 10_000),
    }


@contextlib.contextmanager
def joined(device: torch.device) -> Iterator[int]:
    """Yield this process's rank, which is 0 if it is alone. Each process of a node takes its own GPU."""
    os.environ |= _slurm_as_torchrun()
    if distributed.is_initialized() or "RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield rank_and_ranks()[0]
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield distributed.get_rank()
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


@contextlib.contextmanager
def fabric_for(device: torch.device, logs: Path | None) -> Iterator[Fabric]:
    """On this process's one device, in the process group that `joined` made."""
    from lightning.fabric import Fabric
    from lightning.fabric.loggers import TensorBoardLogger
    from lightning.fabric.plugins.environments import LightningEnvironment
    from lightning.fabric.strategies import DDPStrategy

    class Joined(LightningEnvironment):
        creates_processes_externally = True

        def global_rank(self) -> int:
            return rank_and_ranks()[0]

        def world_size(self) -> int:
            return rank_and_ranks()[1]

        def local_rank(self) -> int:
            return 0  # the place in `devices`

    # A head that is fitted afterwards gets no gradient.
    several = DDPStrategy(cluster_environment=Joined(), find_unused_parameters=True, forward_sync_buffers=False)
    with _without_advice():
        fabric = Fabric(
            accelerator=device.type,
            strategy=several if rank_and_ranks()[1] > 1 else "auto",
            devices=[device.index or torch.cuda.current_device()] if device.type == "cuda" else 1,
            precision=precision_for(device),
            plugins=None if rank_and_ranks()[1] > 1 else [Joined()],
            loggers=[TensorBoardLogger(logs, name="", version="", default_hp_metric=False)] if logs else [],
        )
        fabric.launch()
    tuning = torch.backends.cudnn.benchmark
    torch.backends.cudnn.benchmark = True
    try:
        yield fabric
    finally:
        torch.backends.cudnn.benchmark = tuning
        for logger in fabric.loggers:
            logger.finalize("success")


@contextlib.contextmanager
def _without_advice() -> Iterator[None]:
    """Lightning's is about arguments that users never see."""
    logger = logging.getLogger("lightning")
    loggers = [logger, *logger.getChildren()]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
