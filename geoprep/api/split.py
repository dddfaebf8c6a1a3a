"""`geoprep split`: choose which samples train, validate and test."""

from dataclasses import dataclass, field
from typing import Any

from geoprep.runtime.arguments import PathLike
from geoprep.runtime.options import Input, command
from geoprep.splits.splitting import SplitChoices, split_store
from geoprep.store.reader import Store


@dataclass(frozen=True, kw_only=True)
class SplitOptions(SplitChoices):
    store: Input[PathLike] = field(kw_only=False, doc="The store, which is changed in place.")


@command(SplitOptions)
def split(options: SplitOptions) -> dict[str, Any]:
    """Split a store, balanced over classes.

    Except with `by="random"`, samples are left out until no footprint touches one with another role.

    Returns:
        The settings, and under `parts` each part's count of samples and of each class.

    Examples:
        >>> list(geoprep.split("reef.zarr", test=0.25)["parts"])
        ['train', 'validation', 'test', 'buffer']
    """
    store = Store(options.store)
    return split_store(store, options).summary(store)
