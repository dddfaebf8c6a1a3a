"""What a model takes in, and how it scales it."""

import numpy as np
from pydantic import BaseModel

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.store.reader import Store
from geoprep_models.recipes.schema import Data

_MEASURED_BYTES = 64 << 20


class ArraySpec(BaseModel):
    """One input array. The lists have one value a band."""

    shape: tuple[int, int, int]
    camera: bool = False
    mean: list[float]
    spread: list[float]
    step: list[float]  # the usual difference between neighbouring cells
    relief: list[float]  # the usual deviation within one sample

    @classmethod
    def measured(cls, store: Store, name: str, samples: np.ndarray) -> ArraySpec:
        array = store.array(name)
        count = min(len(samples), 2048, max(1, _MEASURED_BYTES // (4 * int(np.prod(array.shape[1:])))))
        values = array.read(samples[np.linspace(0, len(samples) - 1, count).astype(int)]).astype(np.float32)
        bands = [np.ma.masked_invalid(band) for band in values.swapaxes(0, 1)]

        def positive(value: float) -> float:
            return float(np.ma.filled(value, 0)) or 1.0

        return cls(
            shape=(array.shape[1], array.shape[2], array.shape[3]),
            camera=array.dtype == np.uint8,
            mean=[float(np.ma.filled(band.mean(dtype=float), 0)) for band in bands],
            spread=[positive(band.std(dtype=float)) for band in bands],
            step=[positive(np.abs(np.diff(band, axis=-1)).mean()) for band in bands],
            relief=[positive(band.std(axis=(1, 2)).mean()) for band in bands],
        )

    def after(self, earlier: ArraySpec | None) -> ArraySpec:
        """The scaling that an earlier run's weights expect, but for the level of a band that lies elsewhere now."""
        if earlier is None or earlier.shape != self.shape:
            return self
        shift = np.abs(np.subtract(self.mean, earlier.mean)) / earlier.spread
        moved = (shift > 1) | (np.abs(np.log2(np.divide(self.spread, earlier.spread))) > 1)
        level = {
            name: np.where(moved, getattr(self, name), getattr(earlier, name)).tolist() for name in ("mean", "spread")
        }
        return earlier.model_copy(update=level)


def available_inputs(store: Store) -> list[str]:
    pictures = [name for name in ("image", "photo") if name in store]
    return ["patch", *pictures] if store.patch_shapes else pictures


def chosen_input(store: Store, data: Data) -> str:
    """Photos without positions are stored as `image`."""
    if data.input == "photo" and store.header.kind == "images":
        return "image"
    return available_inputs(store)[0] if data.input == "auto" else data.input


def arrays_of(store: Store, modality: str, data: Data) -> list[str]:
    """The arrays behind one kind of input."""
    if modality not in available_inputs(store):
        raise GeoprepError(f"{store.path} has no {modality} input; it has: {listing(available_inputs(store))}.")
    if modality != "patch":
        return [modality]
    for name in data.arrays:
        if name not in [shape.name for shape in store.patch_shapes]:
            raise GeoprepError(
                f"{store.path} has no patches {name!r}; it has {listing(s.name for s in store.patch_shapes)}."
            )
    return data.arrays or [shape.name for shape in {shape.scale: shape for shape in store.patch_shapes}.values()]
