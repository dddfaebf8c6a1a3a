"""A network's output for every cell of a field in memory, against one patch for each cell in batches."""

import functools
from collections.abc import Iterator
from pathlib import Path

import torch

import geoprep_models
from benchmarks import scenes
from benchmarks.device import DEVICE, NAME, ON_GPU, race
from benchmarks.harness import Row, sized

SIDE = sized(512, quick=32)
PEER_ROWS = SIDE if ON_GPU else 8
BATCHES = (2048, 8192, 32768) if ON_GPU else (64, 128, 256)


def run(inputs: Path, work: Path) -> Iterator[Row]:
    store = scenes.labelled_store(work, "patches", 300)
    trained = geoprep_models.train("supervised", store, set={"steps": 2}, out=work / "run")
    model = geoprep_models.load(trained).to(DEVICE)
    field = torch.from_numpy(scenes.seabed((SIDE + 31, SIDE + 31))).to(DEVICE)
    patches = field.unfold(0, 32, 1).unfold(1, 32, 1)[:PEER_ROWS].reshape(-1, 1, 32, 32)

    @torch.inference_mode()
    def densely() -> torch.Tensor:
        return model.encoder().dense({"patch_32": field[None, None]}, {"patch_32": 1}, model.head.weight)[0]

    @torch.inference_mode()
    def in_batches(batch: int) -> torch.Tensor:
        return torch.cat([model.embed(part) @ model.head.weight.T for part in patches.split(batch)])

    expected = in_batches(BATCHES[0])
    error = (densely()[:PEER_ROWS].flatten(0, 1) - expected).abs().max() / expected.abs().max()
    assert error < 0.01, error  # a GPU's convolutions keep ten bits
    ours, *theirs = race(densely, *(functools.partial(in_batches, batch) for batch in BATCHES))
    peer = "Batched patches" if PEER_ROWS == SIDE else f"Batched patches, from {PEER_ROWS} rows"
    yield Row(f"Map of {SIDE} x {SIDE}, the network alone, {NAME}", ours, peer, min(theirs) * SIDE / PEER_ROWS, 20)
