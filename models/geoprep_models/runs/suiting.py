"""Whether a store is like the one that a run learnt from."""

import numpy as np

from geoprep.bands import require_suitable
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.inputs import inputs_of
from geoprep.store.reader import Store
from geoprep_models.runs.run import Run


def require_compatible(run: Run, store: Store) -> None:
    spec = run.spec
    if run.task.per_pixel and not spec.reads_terrain and store.header.kind == "images":
        return  # any size, grey or colour
    for name, array in spec.inputs.items():
        found = store.array(name) if name in store else None
        if not found or found.shape[1] != array.shape[0] or array.camera != (found.dtype == np.uint8):
            raise GeoprepError(
                f"The model needs {name} with the bands {listing(spec.bands)}, and {store.path} has "
                f"{listing(store.names)} with the bands {listing(store.header.bands)}. Cut the store as the run's was."
            )
    if spec.reads_terrain:
        require_suitable(inputs_of(store), run.inputs)
