"""Two processes under torchrun. Run as a program, this file is what each of them does."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

import geoprep_models
from geoprep_models.networks import losses
from geoprep_models.objectives.simclr import SimCLR
from geoprep_models.training.distributed import joined


def loss_and_gradient(rows, wrap=lambda network: network):
    torch.manual_seed(0)
    network, inputs, labels = (
        torch.nn.Linear(5, 4),
        torch.randn(2, 8, 5)[:, rows],
        torch.tensor([0, 0, 1, 2, 2, -1, -1, -1])[rows],
    )
    wrapped = wrap(network)
    first, second = wrapped(inputs)
    pixels = losses.pixel_losses(
        first[..., None, None], labels[:, None, None], torch.arange(4.0) + 1, ["cross_entropy", "dice"]
    )
    loss = losses.info_nce(first, second, 0.2)["loss"] + losses.vicreg(first, second) + sum(pixels.values())
    loss.backward()
    return np.append(loss.item(), network.weight.grad)


def test_two_ranks_equal_one_on_the_joined_batch_and_share_out_the_samples(inputs):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*command, __file__, inputs / "s.zarr"], check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    first, second = (np.load(f"{rank}.npz") for rank in (0, 1))
    np.testing.assert_allclose(first["figures"], loss_and_gradient(slice(8)), rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(first["weights"], second["weights"])
    assert (
        first["seen"].shape == second["seen"].shape == (6, 8) and len({*first["seen"].flat, *second["seen"].flat}) == 96
    )
    assert len({*first["draws"], *second["draws"]}) == 12  # no two steps or ranks augment alike
    assert geoprep_models.Run("run").facts.steps == 6 and not list(Path().glob(".*"))


def test_two_tasks_of_srun_train_one_run(inputs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    job = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NODELIST": "127.0.0.1"}
    job |= {"MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo", "SLURM_JOB_NAME": "train", "SLURM_NODEID": "0"}
    tasks = [
        subprocess.Popen(
            [sys.executable, __file__, inputs / "s.zarr"],
            env=os.environ | job | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
        )
        for rank in "01"
    ]
    assert [task.wait(300) for task in tasks] == [0, 0]
    np.testing.assert_array_equal(np.load("0.npz")["weights"], np.load("1.npz")["weights"])
    assert geoprep_models.Run("run").facts.steps == 6


if __name__ == "__main__":
    seen, draws, weights, forward = [], [], [], SimCLR.forward

    def watched(self, batch):
        seen.append(batch["index"].numpy())
        draws.append(torch.rand(()).item())
        return forward(self, batch)

    SimCLR.forward = watched
    SimCLR.after_step = lambda self, progress: weights.append(self.project[0].weight.detach().clone().numpy())
    with joined(torch.device("cpu")) as rank:
        figures = loss_and_gradient(slice(4 * rank, 4 * rank + 4), DistributedDataParallel)
        geoprep_models.train("simclr", sys.argv[1], set={"steps": 6, "batch_size": 16, "device": "cpu"}, out="run")
    np.savez(f"{rank}.npz", figures=figures, seen=seen, draws=draws, weights=weights)
