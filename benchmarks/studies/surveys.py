"""Real surveys by the command line alone: SimCLR under block and random folds, and real photos."""

import json
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.harness import GEOPREP
from benchmarks.studies.sites import SITES, cover_map
from benchmarks.studies.trials import print_table, real_data, side_by_side
from geoprep.results.score_tables import further_facts

SHOWN = ("majority", "depth", "position", "untrained", "forest")


def command(*words: object) -> dict[str, Any]:
    replacing = ["--overwrite"] if "-o" in words else []
    return json.loads(
        subprocess.run([*GEOPREP, *map(str, words), *replacing, "--json"], check=True, stdout=subprocess.PIPE).stdout
    )


def row(name: str, metrics: dict[str, Any]) -> list[str]:
    methods = [metrics["test"], *(metrics["controls"].get(control) for control in SHOWN)]
    return [name, *("{accuracy:.2f} / {macro_f1:.2f}".format(**scores) if scores else "" for scores in methods)]


def trial(work: Path, name: str) -> list[list[str]]:
    marine, folder = real_data() / "marine", work / name.replace(" ", "-")
    store, rows = folder / "s.zarr", []
    folder.mkdir(exist_ok=True)
    if name == "Seattle":
        command("images", marine / "seattle_rov_photo_patches", "-o", store)
        command("split", store, "--folds", 5)
        runs = {recipe: command("train", recipe, store, "-o", folder / recipe) for recipe in ("simclr", "dinov2")}
        command("report", store, *(folder / recipe for recipe in runs), "-o", folder / "report.html")
        return [row(f"Seattle photo crops, `{recipe}`, random", facts["metrics"]) for recipe, facts in runs.items()]
    site = SITES[f"{name}, classes"]
    tables, label = sorted(real_data().glob(site.tables)), site.options["label"]
    inputs = [
        *sorted(real_data().glob(site.rasters)),
        *(word for table in tables for word in ("--points", table)),
        "--label",
        label,
    ]
    if name == "Abrolhos":
        photos = [word for kind in ("BOSS", "BRUV") for word in ("--photos", marine / "abrolhos/images" / kind)]
        classes = cover_map(tables, folder / "map.csv")
        command(
            "patches",
            *inputs,
            *photos,
            "--id",
            "period",
            "--id",
            "opcode",
            "--classes",
            classes,
            "--size",
            8,
            "-o",
            store,
        )
        command("split", store, "--folds", 3)
        metrics = command("train", "paired-dual", store, "--set", "epochs=60", "-o", folder / "run")["metrics"]
        command("report", store, folder / "run", "-o", folder / "report.html")
        print(
            "Abrolhos, shuffled pairs: {accuracy:.2f} / {macro_f1:.2f}.".format(
                **metrics["controls"]["shuffled_pairs"]
            ),
            *further_facts(metrics),
        )
        return [row("Abrolhos, `paired-dual`, blocks", metrics)]
    command("patches", *inputs, "--random", 3000, "-o", store)
    for by, reuse in (("random", []), ("block", ["--init", folder / "random", "--set", "steps=0"])):
        command("split", store, "--by", by, "--folds", 5)
        rows.append(
            row(f"{name}, `simclr`, {by}", command("train", "simclr", store, *reuse, "-o", folder / by)["metrics"])
        )
    command("report", store, folder / "block", folder / "random", "-o", folder / "report.html")
    return rows


def run(work: Path) -> None:
    real_data()
    names = ("Seattle", "Geographe AUV", "Geographe downward video", "Leigh", "Abrolhos")
    rows = [row for rows in side_by_side(trial, [(work, name) for name in names]) for row in rows]
    print_table(["Accuracy / macro-F1", "Model", *(name.title() for name in SHOWN)], rows)
