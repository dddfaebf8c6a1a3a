"""`sample` and `assess` on a large class map, against a rasterio script that holds all of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import geoprep
from benchmarks import scenes
from benchmarks.harness import Row, command, measured, race, script
from benchmarks.peers import rasterio_assessment as peer

COUNT, PEER = 600, "rasterio script"


def run(inputs: Path, work: Path) -> Iterator[Row]:
    made = scenes.kept(inputs / "classes-{1}x{0}.tif".format(*scenes.SURVEY_SHAPE), lambda path: _write(inputs, path))
    out, checked, size = work / "checks.gpkg", work / "checked.csv", "{1:,} x {0:,}".format(*scenes.SURVEY_SHAPE)
    ours, theirs = race(
        lambda: geoprep.sample(made, count=COUNT, out=out, overwrite=True), lambda: peer.sample(made, COUNT, checked)
    )
    yield Row(f"`sample` of {size}, Python", ours, PEER, theirs)
    words = ("sample", made, "--count", COUNT, "-o", out, "--overwrite")
    ours, theirs = race(command(*words), script(peer, "sample", made, COUNT, checked))
    yield Row(f"The same, command, in {measured(*words)[1] / 1e9:.2f} GB", ours, PEER, theirs)

    table = pd.read_csv(out.with_suffix(".csv"))
    table.assign(reference=table["stratum"].where(table.index % 4 > 0, 3)).to_csv(checked, index=False)
    textbook = geoprep.assess(made, checked, label="reference", design="stratified")
    areas = [own["area_ha"] for own in textbook["classes"].values()]
    found = [[area["estimate"] for area in areas], [area["high"] - area["estimate"] for area in areas]]
    np.testing.assert_allclose(found, peer.assess(made, checked), rtol=1e-6)
    ours, theirs = race(lambda: geoprep.assess(made, checked, label="reference"), lambda: peer.assess(made, checked))
    yield Row(f"`assess` of {size}, Python", ours, PEER, theirs)
    words = ("assess", made, "--points", checked, "--label", "reference")
    ours, theirs = race(command(*words), script(peer, "assess", made, checked))
    yield Row(f"The same, command, in {measured(*words)[1] / 1e9:.2f} GB", ours, PEER, theirs)


def _write(inputs: Path, path: Path) -> None:
    """Six classes in winding bands."""
    with rasterio.open(scenes.bathymetry(inputs, scenes.SURVEY_SHAPE)) as file:
        depths, profile = file.read(1), file.profile
    codes = np.array([1, 2, 3, 1, 4, 2, 5, 1, 3, 6], np.uint8)[depths.astype(np.int16) % 10]
    with rasterio.open(path, "w", **profile | {"dtype": "uint8", "nodata": 255}) as file:
        file.write(np.where(depths == profile["nodata"], np.uint8(255), codes), 1)
        file.write_colormap(1, {code: (40 * code, 90, 90) for code in range(1, 7)})
