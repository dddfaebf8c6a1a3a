"""The split that images came with."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from geoprep.imagery.entries import Entry
from geoprep.imagery.naming import Part
from geoprep.splits.saved import Split, SplitSettings
from geoprep.splits.splitting import SplitChoices, split_store
from geoprep.store.reader import Store
from geoprep.store.schema import TEST, TRAIN, VALIDATION


@dataclass(frozen=True)
class OwnSplit:
    test: np.ndarray | None = None  # None if the images came with no usable split
    validation: np.ndarray | None = None  # None if it is to be drawn from the training images
    notes: list[str] = field(default_factory=list)  # on what had to change

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> OwnSplit:
        """A score needs labelled test images. Without any, the validation set is what was held out, and it tests."""
        test = np.array([entry.part is Part.TEST for entry in entries])
        validation = np.array([entry.part is Part.VALIDATION for entry in entries])
        labelled = np.array([bool(entry.label or entry.mask or entry.tags is not None) for entry in entries])
        if not labelled.any():
            labelled[:] = True
        trains, validates, tests = ((labelled & part).any() for part in (~test & ~validation, validation, test))
        if trains and tests:
            return cls(test, validation if validates else None)
        if trains and validates:
            note = "No labelled images came as a test set, so the validation set tests, and training images validate."
            return cls(test | validation, notes=[note])
        if tests and validates:
            return cls(test, notes=["No labelled images came as a training set, so the validation set trains."])
        if trains and test.any():
            return cls(notes=["The test images have no labels, so the folders' split was not kept."])
        return cls()

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {} if self.test is None else {"own_test": self.test}

    def write(self, store: Store) -> None:
        if self.test is None:
            return
        if self.validation is None:
            split_store(store, SplitChoices())
            return
        roles = np.select([self.test, self.validation], [TEST, VALIDATION], TRAIN).astype(np.int8)
        test, validation = (round(float(part.mean()), 4) for part in (self.test, self.validation))
        Split(SplitSettings("own", test, validation, None, None, (0, 0), 0, 0), roles).write(store)
