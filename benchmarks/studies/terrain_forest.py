"""The forest that habitat mappers use, written apart from geoprep's own terrain code."""

import functools

import numpy as np
from scipy import ndimage
from sklearn.ensemble import RandomForestRegressor

import geoprep
from benchmarks.studies.sites import Site
from benchmarks.studies.trials import real_data
from geoprep.splits.saved import Split

WINDOWS = (3, 5, 9, 17, 33, 65)


@functools.cache
def _predictors(rasters: str, layers: tuple[str, ...]) -> tuple[np.ndarray, object]:
    """Height and layers, and in each window TPI, spread, slope, northness and eastness."""
    grid = geoprep.align(sorted(real_data().glob(rasters)))
    heights = grid.values.astype(float)
    known, bands = np.isfinite(heights), [heights, *(geoprep.align(real_data() / name, grid).values for name in layers)]
    for window in WINDOWS:
        sums = [ndimage.uniform_filter(np.where(known, heights**power, 0), window) for power in range(3)]
        with np.errstate(all="ignore"):
            mean, square = (np.where(sums[0] > 1e-9, part / sums[0], np.nan) for part in sums[1:])
            south, east = np.gradient(mean)
            slope = np.hypot(south, east)
            bands += [heights - mean, np.sqrt(np.maximum(square - mean**2, 0)), slope, south / slope, -east / slope]
    return np.array(bands, np.float32), grid.rio.transform()


def forest_skills(site: Site, store: geoprep.Store) -> dict[str, float]:
    """Leaves of five, on the store's own folds and buffers; without and with coordinates."""
    bands, transform = _predictors(site.rasters, tuple(site.layer.values()))
    column, row = (np.floor(axis).astype(int) for axis in ~transform @ (store["x"], store["y"]))
    terrain, labelled, legend = bands[:, row, column].T, store.labelled(), store.header.classes
    targets = store["values"] if store.header.values else np.eye(len(legend))[legend.indices(store["label"])]
    skills = {}
    for name, features in (("plain", terrain), ("plain_xy", np.column_stack([terrain, store["x"], store["y"]]))):
        errors = np.zeros(2)
        for roles in Split.read(store).each_fold(store):
            train, test = labelled & (roles == 0), labelled & (roles == 2)
            forest = RandomForestRegressor(100, min_samples_leaf=5, max_features=1 / 3, random_state=0)
            guesses = forest.fit(features[train], targets[train].squeeze()).predict(features[test])
            for place, guess in enumerate((guesses.reshape(test.sum(), -1), targets[train].mean(axis=0))):
                errors[place] += np.square(guess - targets[test]).sum()
        skills[name] = float(1 - errors[0] / errors[1])
    return skills
