"""The split that images came with, as the columns that `split --by own` reads."""

from collections.abc import Sequence

import numpy as np

from geoprep.imagery.entries import Entry
from geoprep.imagery.naming import Part


def own_split(entries: Sequence[Entry]) -> tuple[dict[str, np.ndarray], list[str]]:
    """The columns, of which there are none without a usable split, and notes on what had to change.

    A score needs labelled test images. Where there are none, the validation set is what was held out, and it tests.
    """
    test, validation = (np.array([entry.part is part for entry in entries]) for part in (Part.TEST, Part.VALIDATION))
    labelled = np.array([bool(entry.label or entry.mask or entry.tags is not None) for entry in entries])
    if not labelled.any():
        labelled[:] = True
    trains, validates, tests = ((labelled & part).any() for part in (~test & ~validation, validation, test))
    if trains and validates and tests:
        return {"own_test": test, "own_validation": validation}, []
    if trains and validates:
        note = "No labelled images came as a test set, so the validation set tests, and some training images validate."
        return {"own_test": test | validation}, [note]
    if tests and validates:
        return {"own_test": test}, ["No labelled images came as a training set, so the validation set trains."]
    if tests and trains:
        return {"own_test": test}, []
    if test.any() and trains:
        return {}, ["The test images have no labels, so the folders' split was not kept."]
    return {}, []
