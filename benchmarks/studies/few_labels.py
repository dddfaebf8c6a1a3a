"""What photos teach a bathymetry encoder: generated reefs, a block split and 5% of the labels."""

from pathlib import Path
from typing import Any

import geoprep
import geoprep_models
from benchmarks.studies.trials import mean_and_range, photo_reef, print_table, side_by_side

SEEDS = (1, 2, 3)


def trial(work: Path, recipe: str, seed: int) -> dict[str, Any] | None:
    store, settings = work / f"reef-{seed}" / "reef.zarr", {"data.label_share": 0.05}
    return geoprep_models.train(
        recipe, store, set=settings, seed=seed, out=work / f"{recipe}-{seed}", overwrite=True
    ).metrics


def run(work: Path) -> None:
    for seed in SEEDS:
        geoprep.split(photo_reef(work / f"reef-{seed}", seed), seed=seed)
    results = side_by_side(trial, [(work, recipe, seed) for recipe in ("paired-dual", "simclr") for seed in SEEDS])
    paired, alone = results[: len(SEEDS)], results[len(SEEDS) :]
    methods = {
        "`paired-dual`": [metrics["test"] for metrics in paired],
        "`paired-dual`, shuffled pairs": [metrics["controls"]["shuffled_pairs"] for metrics in paired],
        "`simclr`": [metrics["test"] for metrics in alone],
        "Untrained encoder": [metrics["controls"]["untrained"] for metrics in alone],
        "Terrain forest": [metrics["controls"]["forest"] for metrics in alone],
    }
    rows = [[name, mean_and_range([scores["accuracy"] for scores in runs])] for name, runs in methods.items()]
    print_table(["From bathymetry alone", "Accuracy"], rows)
