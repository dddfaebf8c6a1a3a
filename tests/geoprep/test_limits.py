import numpy as np
import pytest

from geoprep.bands import Band
from geoprep.limits import LAND, MAPPED, Limits


@pytest.mark.parametrize(
    ("above_sea", "reason"),
    [([], LAND), ([1, 3, 8, 22], LAND), ([0.5, 1, 1, 1.5], MAPPED), (range(1, 40), MAPPED)],
    ids=["none", "coarse coastal cells", "tidal flats", "labels on land"],
)
def test_land_is_blank_unless_labels_truly_lie_on_it(above_sea, reason):
    bands = [Band("height", kind="height")]
    limits = Limits.of(bands, [np.append(np.linspace(-200, -2, 96), above_sea)])
    assert limits.reasons(bands, np.array([[-50.0, 1.0]])).tolist() == [MAPPED, reason]
