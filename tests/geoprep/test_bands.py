"""Whether one set of bands suits another."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import geoprep
from geoprep import GeoprepError
from geoprep.bands import Band, Inputs, assumed_bands, require_suitable
from geoprep.labels.legend import Legend
from geoprep.store.inputs import inputs_of

DEPTH = Band("depth", "height", "m").spanning(np.linspace(-40, -20))
BACKSCATTER = Band("backscatter", "measure", "dB")
SUBSTRATE = Band("substrate", "category", classes=Legend.of(["sand", "rock"], [1, 2]))
RUN = Inputs("run", [DEPTH, BACKSCATTER, SUBSTRATE], (2, 2))


def offering(place, **changes):
    bands = list(RUN.bands)
    bands[place] = replace(bands[place], **changes)
    return Inputs("raster", bands)


@pytest.mark.parametrize(
    ("offered", "cause"),
    [
        (Inputs("raster", [DEPTH, SUBSTRATE, BACKSCATTER]), "same order"),
        (Inputs("raster", [DEPTH]), "--layer"),
        (offering(1, name="slope"), "the bands depth, backscatter, substrate"),
        (offering(1, unit="DN"), "dB is not DN"),
        (offering(0, unit="ft"), "m is not ft"),
        (offering(0, sign="down"), "opposite in sign"),
        (offering(0, sign="", span=(20, 40)), "opposite in sign.*--negate"),
        (offering(2, kind="measure"), "--kind substrate=category"),
        (offering(2, classes=Legend.of(["rock", "sand"], [1, 2])), "Code 1 is sand in one and rock"),
        (replace(RUN, cell_metres=(5, 5)), "cells of 2 x 2 m.*5 x 5 m"),
    ],
)
def test_inputs_that_differ_are_refused_with_the_cause(offered, cause):
    with pytest.raises(GeoprepError, match=cause):
        require_suitable(offered, RUN)


@pytest.mark.parametrize(
    "offered",
    [
        offering(0, name="elevation", unit=""),
        offering(0, sign="up", span=(2, 9)),
        offering(1, name="Backscatter"),
        Inputs("old store", assumed_bands(["band_1", "backscatter", "substrate"]), (2.1, 2.1)),
    ],
)
def test_the_same_inputs_in_other_words_suit(offered):
    assert require_suitable(offered, RUN) is None


def test_bands_survive_json():
    for band in RUN.bands:
        assert Band.from_json(json.loads(json.dumps(band.to_json()))) == band


def test_a_store_that_recorded_only_names_has_heights_with_the_sign_of_its_values():
    store = geoprep.open_store(Path(__file__).parents[1] / "formats/1/store")
    (band,) = inputs_of(store).bands
    assert np.nanmax(store["patch_8"]) < 0 and (band.kind, band.unit, band.sign) == ("height", "m", "up")
