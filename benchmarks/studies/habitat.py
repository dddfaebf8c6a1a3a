"""The habitat recipe against the forest on six real surveys: five block folds, three split seeds."""

from pathlib import Path
from typing import Any

import numpy as np

import geoprep
import geoprep_models
from benchmarks.studies.trials import mean_and_range, print_table, real_data, side_by_side

BAY = ["geographe_bay/HPZmultib_lidarUTM_CMR.tif", "geographe_bay/NPZmultib_lidarUTM_CMR.tif"]
DOMINANT = "Max_if_2_habitats_have_same"
SETS = {
    "Geographe AUV": (BAY, "geographe_bay/dominant-auv*.csv", DOMINANT),
    "Geographe downward video": (BAY, "geographe_bay/DTV*.csv", "dominant"),
    "Geographe towed video": (
        ["geographe_bay/GBmultib_lidar50mUTM_CMR2.tif"],
        "geographe_bay/dominant-towed*",
        DOMINANT,
    ),
    "Leigh": (["leigh/eReefDepth.tif"], "leigh/BPS_points.shp", "habitat"),
    "Capes": (["southwest_capes/swc_ga250m.tif"], "southwest_capes/*.csv", "broad.*"),
    "Abrolhos": (["abrolhos/Bathy_Abro.tif"], "abrolhos/*.habitat.csv", "broad.*"),
}
SEEDS = range(3)
_OWN_CLASSES = ("macroalgae", "seagrasses", "unconsolidated", "consolidated")
_INVERTEBRATES = (
    "sponges",
    "corals",
    "hydroids",
    "bryozoa",
    "ascidians",
    "crinoids",
    "invertebrate",
    "octocoral",
    "anemones",
)


def cover_map(tables: list[Path], path: Path) -> Path:
    """Point counts become five classes; sums and other columns are ignored."""
    columns = {name for table in tables for name in geoprep.info(table)["columns"] if name.startswith("broad.")}
    rows = ["source,target"]
    for name in sorted(columns):
        own = name.removeprefix("broad.") if name.removeprefix("broad.") in _OWN_CLASSES else ""
        rows.append(f"{name},{own or 'invertebrates' * any(kind in name for kind in _INVERTEBRATES)}")
    path.write_text("\n".join(rows), encoding="utf-8")
    return path


def trial(work: Path, name: str) -> list[dict[str, Any]]:
    """Pretraining sees no labels and no split, so later seeds start from the first one's encoder."""
    rasters, pattern, label = SETS[name]
    marine = real_data() / "marine"
    folder = work / name.replace(" ", "-")
    tables = sorted(marine.glob(pattern))
    folder.mkdir(exist_ok=True)
    options = {"label": label, "classes": cover_map(tables, folder / "map.csv") if "*" in label else None}
    store = geoprep.patches([marine / r for r in rasters], tables, out=folder / "s.zarr", overwrite=True, **options)
    results = []
    for seed in SEEDS:
        geoprep.split(store, folds=5, seed=seed)
        reuse = {"init": folder / "run-0", "set": {"steps": 0}} if seed else {}
        results.append(
            geoprep_models.train("habitat", store, out=folder / f"run-{seed}", overwrite=True, **reuse).metrics
        )
    return results


def run(work: Path) -> None:
    real_data()
    rows, leads = [], []
    for name, results in zip(SETS, side_by_side(trial, [(work, name) for name in SETS]), strict=True):
        lead = [metrics["lead"]["forest"]["macro_f1"] for metrics in results]
        methods = [[m["controls"][key] for m in results] for key in ("majority", "depth", "position", "forest")]
        pairs = [
            "{:.2f} / {:.3f}".format(*np.mean([(scores["accuracy"], scores["macro_f1"]) for scores in method], axis=0))
            for method in (*methods, [metrics["test"] for metrics in results])
        ]
        coverage = np.mean([metrics["trust"]["coverage"] for metrics in results if "trust" in metrics])
        rows.append([name, results[0]["test"]["samples"], *pairs, mean_and_range(lead, "+"), f"{coverage:.0%}"])
        leads.append(np.mean(lead))
    header = ["Accuracy / macro-F1", "Labels", "Majority", "Depth", "Position", "Forest", "`habitat`"]
    print_table([*header, "Macro-F1 lead over the forest", "90% sets hold"], rows)
    print(f"Mean lead {np.mean(leads):+.3f}; least {min(leads):+.3f}.")
