"""Stores and runs of each format open whole and predict the same. The files beside this one must never change."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch

import geoprep
import geoprep_models
from geoprep.synthetic.reef import generate_reef
from tests.scenes import cut, write


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name)
def test_a_frozen_store_and_run(folder):
    store, expected = geoprep.open_store(folder / "store"), dict(np.load(folder / "expected.npz"))
    batch = {name: torch.from_numpy(store[name]) for name in ("patch_8", "context") if name in store}
    logits = geoprep_models.load(folder / "run")(batch).detach()
    np.testing.assert_allclose(logits, expected.pop("logits"), atol=1e-3)
    assert store.names == sorted(expected) and geoprep.info(store, check=True)["checked"]
    for name, values in expected.items():
        np.testing.assert_array_equal(store[name].tolist(), values)
    rescored, saved = geoprep_models.evaluate(folder / "run", store), geoprep_models.evaluate(folder / "run")
    assert rescored["test"]["confusion"] == saved["test"]["confusion"]
    assert "Terrain forest" in geoprep.report(store, folder / "run", out="r.html").read_text("utf-8")


def test_a_format_1_run_maps_as_before_within_the_limits_of_its_labels():
    folder, reef = Path(__file__).with_name("1"), generate_reef(size=300, dives=3, spacing=40, seed=3)
    store, heights = geoprep.open_store(folder / "store"), reef.depth.copy()
    heights[-20:, -20:], heights[-20:, -60:-40] = 4, -300
    raster = write("r.tif", heights, reef.grid.transform)
    with rasterio.open(
        geoprep_models.predict(folder / "run", raster, report=False, out="m.tif").layer("probabilities")
    ) as file:
        shares = file.read()
    assert np.isnan(shares[:, (heights > 0) | (heights < -200)]).all()
    column, row = np.floor(reef.grid.to_cells(store["x"], store["y"])).astype(int)
    _, patches = cut(raster, *reef.grid.to_world(column + 0.5, row + 0.5), min_valid=0)
    expected = geoprep_models.load(folder / "run")(torch.from_numpy(patches)).softmax(dim=1).detach()
    np.testing.assert_allclose(shares[:, row, column].T, expected, atol=1e-4)
