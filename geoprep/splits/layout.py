"""Where samples lie, and which of their footprints touch."""

from dataclasses import dataclass, replace

import numpy as np

from geoprep.store.reader import Store
from geoprep.store.schema import BUFFER, TEST, TRAIN, VALIDATION, Header


@dataclass(frozen=True)
class Layout:
    """Positions in metres east and north. Two samples touch if they are within `reach` on both axes."""

    places: np.ndarray
    reach: np.ndarray
    labelled: np.ndarray

    @classmethod
    def of(cls, store: Store, buffer: float = 0) -> Layout:
        return cls.at(store.header, store["x"], store["y"], store.labelled(), buffer)

    @classmethod
    def at(cls, header: Header, x: np.ndarray, y: np.ndarray, labelled: np.ndarray, buffer: float = 0) -> Layout:
        assert header.cell_size and header.cell_metres
        cell = np.array(header.cell_metres)
        # Bilinear patches draw on half a cell beyond each edge. Tiles lie on whole cells, so neighbours only meet.
        reach = (header.footprint + (1 if header.kind == "patches" else 0.5)) * cell + buffer
        return cls(np.column_stack([x, y]) / header.cell_size * cell, reach, labelled)

    def __len__(self) -> int:
        return len(self.places)

    def subset(self, samples: np.ndarray) -> Layout:
        return replace(self, places=self.places[samples], labelled=self.labelled[samples])

    def touches(self, others: np.ndarray) -> np.ndarray:
        """Which samples touch a footprint at any of these places."""
        if not len(others) or not len(self):
            return np.zeros(len(self), bool)
        from scipy.spatial import cKDTree  # slow to load, and images have no footprints

        tree = cKDTree(others / self.reach, balanced_tree=False)
        return np.isfinite(tree.query(self.places / self.reach, p=np.inf, distance_upper_bound=1)[0])

    def buffered(self, roles: np.ndarray) -> np.ndarray:
        """Leave out samples until no two roles touch.

        Test samples outrank validation samples, which outrank training samples, and any labelled sample outranks
        any unlabelled one.
        """
        roles, settled = roles.copy(), np.zeros(len(roles), bool)
        for labelled in (True, False):
            for role in (TEST, VALIDATION, TRAIN):
                members = np.flatnonzero((roles == role) & (self.labelled == labelled))
                lost = self.subset(members).touches(self.places[settled & (roles != role)])
                roles[members[lost]] = BUFFER
                settled[members[~lost]] = True
        return roles

    def blocks(self, size: float, origin: tuple[float, float] = (0, 0)) -> np.ndarray:
        """The square block of each sample, numbered from 0."""
        column, row = np.floor((self.places - origin) / size).astype(np.int64).T
        column, row = column - column.min(), row - row.min()
        return np.unique(row * (column.max() + 1) + column, return_inverse=True)[1]

    def block_size(self, enough: int = 40) -> float:
        """The widest blocks that still part the labelled samples into `enough` blocks; at least two footprints."""
        focus = self.subset(np.flatnonzero(self.labelled)) if self.labelled.any() else self
        size = 2 * float(self.reach.max())
        while focus.blocks(size * 1.25).max() + 1 >= enough:
            size *= 1.25
        return size
