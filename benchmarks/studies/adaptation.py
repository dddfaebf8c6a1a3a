"""From synthetic scenes to AI4Mars, and from 100 real masks, with SegFormer at 96 pixels for 500 steps.

The labels of AI4Mars's training images are used only where a row says so.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import geoprep
import geoprep_models
from benchmarks.studies.mars import HEADER, ai4mars, figures
from benchmarks.studies.trials import print_table, real_data, side_by_side
from geoprep.results.score_tables import further_facts
from geoprep.synthetic.mars import write_scenes

SMALL, FEW = {"steps": 500, "network.photo_size": 96}, {"data.label_share": 100 / 1800}
LATER = {"objective.masked": 1, "objective.pixel_contrast": 0.1, "objective.rare_sampling": 0.5}
SYNTHETIC = ["generated.zarr", "synmars.zarr"]
ROWS = {
    "Synthetic: source only": ("segformer", SYNTHETIC, {}),
    "With rover parts and SimCLR on the target": ("segformer-uda", SYNTHETIC, {"objective.teacher": 0}),
    "With rover parts and the mean teacher": ("segformer-uda", SYNTHETIC, {"objective.contrast": 0}),
    "All three steps": ("segformer-uda", SYNTHETIC, {}),
    "And masked consistency, pixel contrast, rare sampling": ("segformer-uda", SYNTHETIC, LATER),
    "2,000 steps: source only": ("segformer", SYNTHETIC, {"steps": 2000}),
    "2,000 steps: all three steps": ("segformer-uda", SYNTHETIC, {"steps": 2000}),
    "100 real masks": ("segformer", ["ai4mars.zarr"], FEW),
    "With the unlabelled rest": ("segformer-uda", ["ai4mars.zarr"], FEW),
    "With tags derived from the masks of the rest": ("segformer-multitask", ["ai4mars.zarr", "tags.zarr"], FEW),
}


def tags_from_masks(store: geoprep.Store, work: Path) -> None:
    """A table in PanCam's form. A class is a tag of an image if it covers 1% of it."""
    masks, legend = store["mask"], store.header.classes
    tags = {
        name: ((masks == code).mean(axis=(1, 2)) > 0.01).astype(int)
        for code, name in zip(legend.values, legend.names, strict=True)
    }
    columns = {
        "image": store["id"].tolist(),
        "split": np.where(store["split"] == 2, "test", "train"),
        "group": store["group"].tolist(),
    }
    pd.DataFrame(columns | tags).to_csv(work / "tags.csv", index=False)
    options = {"layout": "pancam", "labels": work / "tags.csv", "size": 96, "grey": True, "overwrite": True}
    geoprep.images(real_data() / "mars/ai4mars/msl/images", out=work / "tags.zarr", **options)


def trial(work: Path, name: str) -> dict[str, Any]:
    (recipe, stores, settings), real = ROWS[name], work / "ai4mars.zarr"
    target = real if "uda" in recipe and stores == SYNTHETIC else None
    out = work / f"run-{list(ROWS).index(name)}"
    run = geoprep_models.train(
        recipe, [work / store for store in stores], target=target, set=SMALL | settings, out=out, overwrite=True
    )
    return geoprep_models.evaluate(run, real if stores == SYNTHETIC else None)


def run(work: Path) -> None:
    tags_from_masks(geoprep.open_store(ai4mars(work)), work)
    options = {"size": 96, "grey": True, "overwrite": True}
    geoprep.images(write_scenes(work / "generated", 1000, 96), classes="ai4mars", out=work / SYNTHETIC[0], **options)
    geoprep.images(real_data() / "mars/synmars_tw", classes="synmars", out=work / SYNTHETIC[1], **options)
    order = sorted(ROWS, key=lambda name: ("uda" not in ROWS[name][0], not ROWS[name][2]))
    results = dict(zip(order, side_by_side(trial, [(work, name) for name in order]), strict=True))
    print_table(["IoU", *HEADER], [[name, *figures(results[name]["test"])] for name in ROWS])
    print(further_facts(results[list(ROWS)[-1]])[-1])
