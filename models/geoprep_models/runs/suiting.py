"""Whether a store is like the one that a run learnt from."""

import numpy as np

from geoprep.bands import require_suitable
from geoprep.context import POSITION
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.inputs import inputs_of
from geoprep.store.reader import Store
from geoprep_models.runs.run import Run

_SENSOR_TOPS = {2**bits - 1 for bits in range(1, 17)}


def require_compatible(run: Run, store: Store) -> None:
    spec = run.spec
    if not spec.reads_terrain:
        _require_same_scale(spec.pixel_range, store)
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
    if spec.context and len(store.header.context) != len(spec.context.names) + len(POSITION):
        raise GeoprepError(f"The model needs the array context, which {store.path} lacks. Cut it with --context.")


def _require_same_scale(learnt: tuple[float, float] | None, store: Store) -> None:
    """Two sensors' whole ranges look alike. A range that was fitted to one folder's values suits no other."""
    given = store.header.options.get("pixel_range")
    if not learnt or not given or tuple(given) == learnt:
        return
    if not all(low == 0 and high in _SENSOR_TOPS for low, high in (learnt, given)):
        raise GeoprepError(
            f"The model learnt from pixels scaled from {learnt[0]:g} to {learnt[1]:g}, and those of {store.path} are "
            f"from {given[0]:g} to {given[1]:g}. Make it again with --pixel-range {learnt[0]} {learnt[1]}."
        )
