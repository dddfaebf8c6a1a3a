"""The reference study's table on small generated reefs: five methods under three splits, with controls, three seeds."""

from pathlib import Path
from typing import Any

import geoprep
import geoprep_models
from benchmarks.studies.trials import mean_and_range, photo_reef, print_table, side_by_side
from geoprep.results.score_tables import CONTROLS

SEEDS, SPLITS = (1, 2, 3), ("random", "line", "block")
SMALL = {"steps": 250, "batch_size": 64, "network.width": 16}
METHODS = {
    "SimCLR, 16 x 16": ("simclr", {"data.arrays": ["patch_16"]}),
    "SimCLR, 32 x 32": ("simclr", {}),
    "SimCLR, photos": ("simclr-photo", {}),
    "Shared encoder": ("paired-shared", {"objective.control": False}),
    "Dual encoders": ("paired-dual", {}),
}


def trial(work: Path, seed: int, method: str) -> list[dict[str, Any] | None]:
    """SimCLR sees no labels and no split, so it is trained once and probed under each split."""
    recipe, settings = METHODS[method]
    folder = work / f"{seed}-{list(METHODS).index(method)}"
    store, results = photo_reef(folder, seed, random=1000, size=768, spacing=8), []
    for by in SPLITS:
        geoprep.split(store, by=by, seed=seed)
        reused = by != SPLITS[0] and "simclr" in recipe
        options = {
            "set": SMALL | settings | ({"steps": 0} if reused else {}),
            "init": folder / SPLITS[0] if reused else None,
        }
        results.append(
            geoprep_models.train(recipe, store, seed=seed, out=folder / by, overwrite=True, **options).metrics
        )
    return results


def run(work: Path) -> None:
    cases = [(work, seed, method) for method in reversed(METHODS) for seed in SEEDS]
    results = dict(zip([case[1:] for case in cases], side_by_side(trial, cases), strict=True))

    def row(name: str, method: str, control: str | None = None) -> list[str]:
        runs = [[results[seed, method][split] for seed in SEEDS] for split in range(len(SPLITS))]
        return [
            name,
            *(
                mean_and_range([(m["controls"][control] if control else m["test"])["accuracy"] for m in ms])
                for ms in runs
            ),
        ]

    rows = [row(method, method) for method in METHODS] + [
        row(CONTROLS[key], "Dual encoders", key) for key in reversed(CONTROLS)
    ]
    print_table(["Accuracy", *(f"{by.title()} split" for by in SPLITS)], rows)
