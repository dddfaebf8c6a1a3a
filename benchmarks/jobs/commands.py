"""Commands that have no peer, timed once."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import geoprep
from benchmarks import scenes
from benchmarks.harness import command, seconds, sized, table_row

SIDE, DIVES, RANDOM = sized((1000, 8, 5000), quick=(300, 3, 100))


def run(inputs: Path, work: Path) -> Iterator[str]:
    reef, store, trained = scenes.reef(inputs, SIDE, DIVES), work / "reef.zarr", work / "run"
    raster, table = reef / "bathymetry.tif", pd.read_csv(reef / "dives.csv")
    table.loc[::2, "habitat"] = ""  # for `suggest` to choose from
    samples = len(geoprep.patches(raster, table, label="habitat", random=RANDOM, out=store))
    yield from ("", table_row("Command", f"{samples:,} samples, {SIDE:,}² cells"), table_row("---", "---"))
    commands = {
        "`--help`": ("--help",),
        "`info` of the raster": ("info", raster),
        "`split`": ("split", store),
        "`export`": ("export", store, "-o", work / "points.gpkg"),
        "`report` on the store": ("report", store, "-o", work / "report.html"),
        "`plan` from the raster": ("plan", raster, "--budget", SIDE / 250, "-o", work / "plan.gpkg"),
        "`train simclr`, 20 steps": ("train", "simclr", store, "--set", "steps=20", "-o", trained),
        "`evaluate`, stored scores": ("evaluate", trained),
        "`embed`": ("embed", trained, store, "-o", work / "features.npy"),
        "`suggest`": ("suggest", trained, "-o", work / "label.csv"),
    }
    for name, words in commands.items():
        yield table_row(name, f"{seconds(command(*words)):.2f} s")
