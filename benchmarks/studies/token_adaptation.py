"""`mars-adapt` from synthetic scenes to AI4Mars, and from 100 real masks.

The labels of AI4Mars's training images are used only where a row says so.
"""

from pathlib import Path

import geoprep
import geoprep_models
from benchmarks.studies.mars import HEADER, ai4mars, figures
from benchmarks.studies.trials import print_table, real_data
from geoprep.synthetic.mars import write_scenes

FEW = {"data.label_share": 100 / 1800}
ALONE = {"objective.align": False, "objective.teacher": 0}
ROWS = {
    "Synthetic: source only": ALONE,
    "With the target's statistics": {"objective.teacher": 0},
    "And the mean teacher": {},
    "100 real masks": FEW | ALONE,
    "With the unlabelled rest": FEW,
}


def run(work: Path) -> None:
    real, options, rows = ai4mars(work), {"size": 224, "grey": True, "overwrite": True}, []
    sources = [
        geoprep.images(write_scenes(work / "scenes", 600, 224), classes="ai4mars", out=work / "scenes.zarr", **options)
    ]
    for name in ("synmars_tw", "synmars_air"):
        sources.append(
            geoprep.images(real_data() / "mars" / name, classes="synmars", out=work / f"{name}.zarr", **options)
        )
    for name, settings in ROWS.items():
        stores, target = (real, None) if settings.keys() >= FEW.keys() else (sources, real)
        out = work / f"run-{len(rows)}"
        trained = geoprep_models.train("mars-adapt", stores, target=target, set=settings, out=out, overwrite=True)
        rows.append([name, *figures(geoprep_models.evaluate(trained, target)["test"])])
    print_table(["IoU", *HEADER], rows)
