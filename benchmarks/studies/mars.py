"""Supervised segmentation of AI4Mars, scored on the experts' test labels."""

from pathlib import Path
from typing import Any

import numpy as np

import geoprep
import geoprep_models
from benchmarks.studies.trials import print_table, real_data

HEADER = ["Soil", "Bedrock", "Sand", "mIoU of the three", "Big rock", "mIoU of the four", "Thresholded"]
ROWS = {
    "`mars-terrain`": ("mars-terrain", {}),
    "With DINOv2-small": ("mars-terrain", {"network.photo_encoder": "facebook/dinov2-small"}),
    "`segformer`": ("segformer", {}),
}


def ai4mars(work: Path) -> Path:
    return geoprep.images(real_data() / "mars/ai4mars", out=work / "ai4mars.zarr", overwrite=True).path


def figures(test: dict[str, Any]) -> list[float]:
    ious = [test["per_class"][name]["iou"] for name in ("Soil", "Bedrock", "Sand", "Big rock")]
    return [*ious[:3], float(np.mean(ious[:3])), ious[3], test["miou"], test["thresholded_miou"]]


def run(work: Path) -> None:
    store, rows = ai4mars(work), []
    for name, (recipe, settings) in ROWS.items():
        out = work / f"run-{len(rows)}"
        facts = geoprep_models.train(recipe, store, set=settings, out=out, overwrite=True).summary()
        rows.append([name, *figures(facts["metrics"]["test"]), f"{facts['seconds']:.0f} s"])
    print_table(["IoU", *HEADER, "Training"], rows)
