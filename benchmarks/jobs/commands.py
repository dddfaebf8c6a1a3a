"""Commands that have no peer, on a tiny, a usual and a tenfold survey. Each cell is Python / command."""

import functools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import geoprep
import geoprep_models
from benchmarks.harness import GEOPREP, best_time, command_time
from geoprep.synthetic.reef import generate_reef

# Cells along a side, dives, and random patches.
SURVEYS = {"tiny": (300, 3, 100), "usual": (1000, 6, 5_000), "tenfold": (3162, 19, 50_000)}


def run(work: Path) -> Iterator[str]:
    columns = [dict(_times(work / f"survey-{name}", *size)) for name, size in SURVEYS.items()]
    yield "\n| Seconds, Python / command | " + " | ".join(column.pop("samples") for column in columns) + " |"
    yield "| --- " * (1 + len(columns)) + "|"
    for name in columns[0]:
        yield f"| {name} | " + " | ".join(column[name] for column in columns) + " |"


def _times(folder: Path, side: int, dives: int, random: int) -> Iterator[tuple[str, str]]:
    shutil.rmtree(folder, ignore_errors=True)
    generate_reef(side, dives, seed=21).write(folder)
    raster = folder / "bathymetry.tif"
    store = folder / "reef.zarr"
    trained = folder / "run"
    table = pd.read_csv(folder / "dives.csv")
    table.loc[::2, "habitat"] = ""  # for `suggest` to choose from
    yield "samples", f"{len(geoprep.patches(raster, table, label='habitat', random=random, out=store)):,} samples"
    yield "`info` of the raster", _timed(geoprep.info, raster)
    yield "`split`", _timed(geoprep.split, store)
    yield "`export`", _timed(geoprep.export, store, out=folder / "points.gpkg")
    yield "`report` on the store", _timed(geoprep.report, store, out=folder / "report.html")
    yield "`plan` from the raster", _timed(geoprep.plan, raster, budget=side / 250, out=folder / "plan.gpkg")
    yield "`train simclr`, 20 steps", _timed(geoprep_models.train, "simclr", store, set="steps=20", out=trained)
    yield "`evaluate`, stored scores", _timed(geoprep_models.evaluate, trained)
    yield "`embed`", _timed(geoprep_models.embed, trained, store, out=folder / "features.npy")
    yield "`suggest`", _timed(geoprep_models.suggest, trained, out=folder / "label.csv")


def _timed(function: Callable[..., Any], *inputs: Any, **options: Any) -> str:
    replacing = {"overwrite": True} if "out" in options else {}
    flags = [word for name, value in options.items() for word in (f"--{name}", value)] + ["--overwrite"] * len(
        replacing
    )
    command = command_time(*GEOPREP, function.__name__, *inputs, *flags, repeats=1)
    return f"{best_time(functools.partial(function, *inputs, **options, **replacing), 1):.2f} / {command:.1f}"
