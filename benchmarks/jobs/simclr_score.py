"""The default recipe against five epochs of the plain SimCLR script, on a generated reef."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from geoprep_models.evaluation.probes import fit_probe

import geoprep
import geoprep_models
from benchmarks.harness import Row
from benchmarks.peers import simclr_script
from geoprep.splits.saved import Split
from geoprep.synthetic.reef import generate_reef


def run(work: Path) -> Iterator[Row]:
    generate_reef(seed=11).write(work / "reef")
    files = (work / "reef" / "bathymetry.tif", work / "reef" / "dives.csv")
    store = geoprep.patches(*files, label="habitat", random=5000, size=32, out=work / "reef.zarr", overwrite=True)
    geoprep.split(store)
    start = time.perf_counter()
    metrics = geoprep_models.train("simclr", store, out=work / "run", overwrite=True).metrics
    ours, start = time.perf_counter() - start, time.perf_counter()
    accuracy = _script_accuracy(store)
    assert metrics and metrics["test"]["accuracy"] >= accuracy, "geoprep did not reach the script's score"
    job = f"Default SimCLR with its controls, to accuracy {metrics['test']['accuracy']:.2f}"
    yield Row(job, ours, f"ResNet-18 script, 5 epochs, to {accuracy:.2f}", time.perf_counter() - start, 4)


def _script_accuracy(store: geoprep.Store) -> float:
    """The script gets the same probe, and the depth as a further feature."""
    raw, labels, split = store["patch_32"], store["label"], Split.read(store)
    patches = simclr_script.relief(raw)
    encoder, _ = simclr_script.pretrain(patches, 5 * (len(patches) // 256))
    with torch.no_grad():
        features = np.hstack([torch.cat([encoder(part) for part in patches.split(512)]), np.nanmean(raw, axis=(2, 3))])
    known = np.isin(split.roles, (0, 1)) & (labels >= 0)
    tested = (split.roles == 2) & (labels >= 0)
    probe = fit_probe(features[known], labels[known], split.clusters(store)[known], labels.max() + 1)
    return float((probe.predict(features[tested]) == labels[tested]).mean())
