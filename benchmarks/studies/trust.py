"""Conformal sets and the area of applicability, on generated reefs with three dives and about 700 labels."""

from pathlib import Path

import numpy as np
import torch

import geoprep_models
from benchmarks.studies.reefs import read, trained, truth_in
from benchmarks.studies.trials import print_table, side_by_side
from geoprep.synthetic.reef import generate_reef

SEEDS = range(1, 7)


def trial(work: Path, seed: int) -> list[float]:
    folder, reef = work / f"reef-{seed}", generate_reef(seed=seed)
    reef.write(folder)
    run = trained(folder, reef.dives[reef.dives["dive"] <= "dive_03"][::3])
    made = geoprep_models.predict(
        run, folder / "bathymetry.tif", out=folder / "map.tif", report=False, workers=1, overwrite=True
    )
    known = ~np.isnan(read(made.layer("entropy"))[0])
    truth = truth_in(run.spec.legend, reef)[known]
    shares = read(made.layer("probabilities"))[:, known].T
    sets = run.model().trust.in_set(torch.from_numpy(shares)).numpy()
    held = (sets & (np.arange(sets.shape[1]) == truth[:, None])).any(axis=1)
    wrong = shares.argmax(axis=1) != truth
    inside = read(made.layer("applicability"))[0, known] == 1
    return [float(part.mean()) for part in (inside, held[inside], held[~inside], wrong[inside], wrong[~inside])]


def run(work: Path) -> None:
    results = side_by_side(trial, [(work, seed) for seed in SEEDS])
    rows = [
        [name, *(f"{share:.0%}" for share in row)]
        for name, row in zip([*SEEDS, "Mean"], [*results, np.mean(results, axis=0)], strict=True)
    ]
    print_table(["Scene", "Cells inside", "90% sets hold, inside", "Outside", "Error inside", "Outside"], rows)
