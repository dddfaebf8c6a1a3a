"""A store's bands and cells, for comparing with another store or a run."""

import numpy as np

from geoprep.bands import Inputs, height_index
from geoprep.store.reader import Store

_SAMPLES = 32


def inputs_of(store: Store) -> Inputs:
    """The span of the heights is that of the samples, which may cover a small part of the raster."""
    bands = store.header.band_info
    if height_index(bands) is not None and len(store):
        name = store.patch_shapes[0].name if store.patch_shapes else "image"
        values = store.array(name).read(np.unique(np.linspace(0, len(store) - 1, _SAMPLES).astype(int)))
        bands = [band.spanning(values[:, place]) for place, band in enumerate(bands)]
    return Inputs(str(store.path), bands, store.header.cell_metres)
