"""How often the 95% intervals of `assess` hold the true areas: 200 samples of 400 points, on two reefs' maps."""

from pathlib import Path

import numpy as np
import pandas as pd

import geoprep
import geoprep_models
from benchmarks.studies.reefs import read
from benchmarks.studies.trials import print_table, side_by_side
from geoprep.synthetic.reef import HABITATS, generate_reef

SEEDS, SAMPLES, POINTS = (1, 2), 200, 400


def trial(work: Path, seed: int) -> list[float]:
    folder, reef = work / f"reef-{seed}", generate_reef(512, seed=seed)
    reef.write(folder)
    raster, options = folder / "bathymetry.tif", {"overwrite": True}
    store = geoprep.patches(raster, reef.dives, label="habitat", out=folder / "s.zarr", **options)
    run = geoprep_models.train("habitat", store, set={"network.encoder": "none"}, out=folder / "run", **options)
    made = geoprep_models.predict(run, raster, report=False, out=folder / "map.tif", **options)
    truth, held = np.bincount(reef.habitat[read(made.path)[0] < 255], minlength=len(HABITATS)) * 4e-4, []
    for draw in range(SAMPLES):
        geoprep.sample(made, count=POINTS, seed=draw, workers=1, out=folder / "checks.gpkg", **options)
        classes = geoprep.assess(made, reef.visit(pd.read_csv(folder / "checks.csv")), label="reference")["classes"]
        areas = [classes[name]["area_ha"] for name in HABITATS.names]
        held.append([area["low"] <= true <= area["high"] for area, true in zip(areas, truth, strict=True)])
    return [*np.mean(held, axis=0), np.mean(held)]


def run(work: Path) -> None:
    results = side_by_side(trial, [(work, seed) for seed in SEEDS])
    rows = [[seed, *(f"{share:.1%}" for share in row)] for seed, row in zip(SEEDS, results, strict=True)]
    print_table(["Reef", *HABITATS.names, "All"], rows)
