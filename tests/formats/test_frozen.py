"""Stores and runs of each format open whole and predict the same. The files beside this one must never change."""

from pathlib import Path

import numpy as np
import pytest
import torch

import geoprep
import geoprep_models


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name)
def test_a_frozen_store_and_run(folder):
    store, expected = geoprep.open_store(folder / "store"), dict(np.load(folder / "expected.npz"))
    logits = geoprep_models.load(folder / "run")(torch.from_numpy(store["patch_8"])).detach()
    np.testing.assert_allclose(logits, expected.pop("logits"), atol=1e-3)
    assert store.names == sorted(expected) and geoprep.info(store, check=True)["checked"]
    for name, values in expected.items():
        np.testing.assert_array_equal(store[name].tolist(), values)
    rescored, saved = geoprep_models.evaluate(folder / "run", store), geoprep_models.evaluate(folder / "run")
    assert rescored["test"]["confusion"] == saved["test"]["confusion"]
    assert "Terrain forest" in geoprep.report(store, folder / "run", out="r.html").read_text("utf-8")
