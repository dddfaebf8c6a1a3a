"""Maps of generated reefs, scored against the truth at every cell."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio

import geoprep
import geoprep_models
from geoprep.labels.legend import Legend
from geoprep.synthetic.reef import HABITATS, Reef


def trained(folder: Path, points: pd.DataFrame | None, **options: Any) -> geoprep_models.Run:
    """The habitat recipe on the scene in a folder."""
    label = None if points is None else "habitat"
    store = geoprep.patches(
        folder / "bathymetry.tif", points, label=label, random=5000, size=32, out=folder / "s.zarr", overwrite=True
    )
    geoprep.split(store)
    return geoprep_models.train("habitat", store, out=folder / "run", overwrite=True, **options)


def truth_in(legend: Legend, reef: Reef) -> np.ndarray:
    """Each cell's true class as an index into a model's legend; -1 if it has no such class."""
    return HABITATS.indices(reef.habitat, within=legend)


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read()
