"""A saved split holds for any subset of its samples, but perhaps not after stores are joined or roles are edited."""

import numpy as np

from geoprep.runtime.errors import GeoprepError
from geoprep.splits.layout import Layout
from geoprep.store.reader import Store
from geoprep.store.schema import BUFFER


def require_apart(store: Store, roles: np.ndarray, by: str, buffer: float) -> None:
    """Refuse roles that would test on what was trained on."""
    if by == "random":
        return
    if "x" in store:
        count, fault = int((Layout.of(store, buffer).buffered(roles) != roles).sum()), "touch one with another role"
    else:
        name = "group" if by == "group" else "id"
        count, fault = _in_several_roles(store[name], roles), f"share their {name} with one that has another role"
    if count:
        raise GeoprepError(
            f"The split of {store.path} no longer holds: {count:,} samples {fault}, as happens when stores are joined "
            f"or roles are edited. Run: geoprep split {store.path}"
        )


def _in_several_roles(names: np.ndarray, roles: np.ndarray) -> int:
    used = (roles != BUFFER) & (names != "")
    units = np.unique(names[used], return_inverse=True)[1]
    role_counts = np.bincount(np.unique(np.column_stack([units, roles[used]]), axis=0)[:, 0])
    return int((role_counts[units] > 1).sum())
