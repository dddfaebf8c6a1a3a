import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import geoprep
from geoprep import GeoprepError
from geoprep.splits.saved import Split


@pytest.mark.parametrize("folds", [None, 3])
def test_new_dives_change_no_old_sample_and_never_touch_a_tested_one(reef_folder, folds):
    table, raster = pd.read_csv(reef_folder / "dives.csv").drop(columns="image"), reef_folder / "bathymetry.tif"
    first, later = table[table["dive"] < "dive_03"], table[table["dive"] >= "dive_03"].replace({"Sand": "Algae"})
    options = {"label": "habitat", "size": 8, "out": "s.zarr"}
    store = geoprep.patches(raster, first, **options)
    geoprep.split(store, folds=folds)
    before, count = {name: store[name] for name in store.names}, len(store)
    store, alone = (
        geoprep.patches(raster, later, append=True, **options),
        geoprep.patches(raster, later, **options | {"out": "t.zarr"}),
    )
    for name, values in before.items():
        assert_array_equal(store[name][:count], values)
    assert_array_equal(store["patch_8"][count:], alone["patch_8"])
    assert len(set(store["id"])) == len(store) and store.header.classes.names[-1] == "Algae"
    assert_array_equal(
        np.array(store.header.classes.names)[store["label"][count:]],
        np.array(alone.header.classes.names)[alone["label"]],
    )
    near = np.maximum(*(np.abs(store[axis] - store[axis][:, None]) for axis in "xy")) <= 16
    for roles in Split.read(store).each_fold(store):
        assert set(roles[count:]) <= {0, -1} and not near[roles == 0][:, roles == 2].any()
    assert (store["split"][count:] == 0).any()
    for change, message in (({}, "already holds"), ({"size": 16}, "arrays")):
        with pytest.raises(GeoprepError, match=message):
            geoprep.patches(raster, later, append=True, **options | change)
