"""The ground that a map gives answers for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from geoprep.bands import Band, height_index
from geoprep.limits import MAPPED, OUTSIDE_AREA, Limits
from geoprep.raster.grid import Window
from geoprep_models.networks.models import Model

if TYPE_CHECKING:
    from geoprep.raster.polygons import Polygons


@dataclass(frozen=True)
class Extent:
    limits: Limits | None
    extrapolate: bool = False
    area: Polygons | None = None

    def is_strange(self, bands: Sequence[Band], values: np.ndarray) -> np.ndarray:
        return self.limits.reasons(bands, values) != MAPPED if self.limits else np.zeros(values.shape[1:], bool)

    def reasons(self, window: Window, bands: Sequence[Band], values: np.ndarray) -> np.ndarray:
        """Why each cell is left out, or MAPPED."""
        limits = None if self.extrapolate else self.limits
        reasons = limits.reasons(bands, values) if limits else np.zeros(window[2:], np.uint8)
        if self.area:
            reasons[self.area.read(window)[0] == 0] = OUTSIDE_AREA
        return reasons


def limits_of(model: Model) -> Limits:
    """A format-1 run recorded none, but its area of applicability has the labels' heights as its last dimension."""
    spec, trust, level = model.spec, model.trust, model.encoder().level
    if spec.limits:
        return spec.limits
    if not trust.has_area or level is None or spec.modality != "patch" or height_index(spec.typed_bands) != 0:
        return Limits(None, 0, {})
    scores = ((trust.reference[:, -1] - trust.bias[-1]) / trust.weight[-1, level]).cpu().numpy()
    patches = next(iter(spec.inputs.values()))
    return Limits.of(spec.typed_bands[:1], [patches.mean[0] + scores * patches.spread[0]])
