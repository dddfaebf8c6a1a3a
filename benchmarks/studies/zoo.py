"""Every recipe for patches and photos at its defaults, on one generated reef with a block split."""

from pathlib import Path
from typing import Any

import geoprep
import geoprep_models
from benchmarks.studies.trials import photo_reef, print_table, side_by_side
from geoprep.results.score_tables import CONTROLS, with_interval

NO_CONTROL = {"objective.control": False}
RECIPES = {
    "paired-dual-reference": NO_CONTROL,
    "paired-dual": NO_CONTROL,
    "habitat": {},
    "paired-shared": NO_CONTROL,
    "simclr-resnet18": {"steps": 60, "batch_size": 128},
    **{name: {} for name in ("supervised", "simclr-photo", "geoclr", "vicreg", "supcon", "autoencoder", "simclr")},
}


def trial(work: Path, recipe: str) -> dict[str, Any]:
    return geoprep_models.train(
        recipe, work / "reef.zarr", set=RECIPES[recipe], out=work / recipe, overwrite=True
    ).summary()


def run(work: Path) -> None:
    geoprep.split(photo_reef(work, 4))
    results = dict(zip(RECIPES, side_by_side(trial, [(work, recipe) for recipe in RECIPES]), strict=True))
    rows = [
        [
            f"`{name}`",
            with_interval(facts["metrics"]["test"], "accuracy"),
            facts["metrics"]["test"]["macro_f1"],
            f"{facts['seconds']:.0f} s",
        ]
        for name, facts in results.items()
    ]
    controls = results["simclr"]["metrics"]["controls"].items()
    rows += [[CONTROLS[name], with_interval(scores, "accuracy"), scores["macro_f1"], ""] for name, scores in controls]
    print_table(["Recipe", "Accuracy", "Macro-F1", "Training"], rows)
