"""`habitat` with its defaults on real surveys: five block folds, three split seeds."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

import geoprep
import geoprep_models
from benchmarks.studies.sites import CHOSEN_ON, KEPT_APART, SITES
from benchmarks.studies.terrain_forest import forest_skills
from benchmarks.studies.trials import print_table, real_data, side_by_side

SEEDS = range(3)
_CONTROLS = ("forest", "forest_xy", "kriging")


def trial(work: Path, name: str) -> dict[str, float]:
    logging.getLogger("geoprep").setLevel(logging.ERROR)
    folder = work / name.replace(" ", "-")
    folder.mkdir(exist_ok=True)
    store, rows = SITES[name].cut(folder / "s.zarr"), []
    for seed in SEEDS:
        geoprep.split(store, folds=5, seed=seed)
        run = geoprep_models.train("habitat", store, out=folder / f"run-{seed}", overwrite=True)
        test, controls = run.metrics["test"], run.metrics["controls"]
        row = {"labels": test["samples"], **forest_skills(SITES[name], store)}
        row |= {control: controls[control]["skill"] for control in _CONTROLS}
        row |= {figure: test.get(figure, np.nan) for figure in ("skill", "accuracy", "macro_f1", "coverage")}
        if "accuracy" in test:
            tested = pd.read_parquet(geoprep_models.export(run, out=folder / "test.parquet", overwrite=True))
            tested = tested.dropna(subset=["class", "predicted"])
            misses = [tested[f"p_{name}"].mean() - np.mean(tested["class"] == name) for name in run.metrics["classes"]]
            row |= {"share_error": np.abs(misses).max(), "coverage": run.metrics["trust"]["coverage"]}
        rows.append(row)
    return pd.DataFrame(rows).mean().to_dict()


def run(work: Path) -> None:
    real_data()
    results = pd.DataFrame(side_by_side(trial, [(work, name) for name in SITES]), list(SITES))
    titles = {"plain": "Plain forest", "plain_xy": "With x, y", "forest": "Forest", "forest_xy": "With coordinates"}
    titles |= {"kriging": "Kriging", "skill": "`habitat`", "accuracy": "Accuracy", "macro_f1": "Macro-F1"}
    titles |= {"share_error": "Worst share error", "coverage": "90% holds"}
    for names in (CHOSEN_ON, KEPT_APART):
        part = results.loc[list(names)]
        rows = [[name, int(row["labels"]), *row[list(titles)]] for name, row in part.iterrows()]
        rows.append(["Mean", "", *part[list(titles)].mean()])
        print_table(
            ["Task", "Labels", *titles.values()], [[cell if cell == cell else "" for cell in row] for row in rows]
        )
    leads = {title: results["skill"] - results[name] for name, title in list(titles.items())[:5]}
    print_table(
        ["Lead in skill over", "Mean", "Least"], [[name, lead.mean(), lead.min()] for name, lead in leads.items()]
    )
