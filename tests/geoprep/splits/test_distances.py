import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

import geoprep
from geoprep.splits.distances import distance_profile
from geoprep.splits.saved import Split
from tests.scenes import NORTH, WEST, write


@pytest.mark.parametrize("clusters", [12, 300])
def test_knndm_tests_as_far_from_the_labels_as_the_map_lies(clusters):
    random = np.random.default_rng(0)
    raster = write("r.tif", random.normal(-30, 1, (600, 600)).astype("float32"))
    places = random.uniform(60, 1140, (clusters, 2))[np.arange(300) % clusters] + random.normal(0, 12, (300, 2))
    table = pd.DataFrame({"x": WEST + places[:, 0], "y": NORTH - places[:, 1], "label": random.choice(["a", "b"], 300)})
    store, misfit = geoprep.patches(raster, table, size=2, out="s.zarr"), {}
    wanted = cdist(random.uniform(0, 1200, (3000, 2)), places).min(axis=1)
    places = np.column_stack([store["x"], store["y"]])
    for by in ("block", "knndm"):
        geoprep.split(store, by=by, folds=5)
        folds = [
            (np.flatnonzero(roles == 0), np.flatnonzero(roles == 2)) for roles in Split.read(store).each_fold(store)
        ]
        gaps = np.concatenate([cdist(places[tested], places[known]).min(axis=1) for known, tested in folds])
        misfit[by] = wasserstein_distance(gaps, wanted)
    assert misfit["knndm"] < 0.7 * misfit["block"] and len(gaps) == len(store)
    profile = distance_profile(store, folds)
    assert profile["test"][50] == pytest.approx(np.median(gaps), abs=0.01)
    assert profile["map"][50] == pytest.approx(np.median(wanted), rel=0.15)
