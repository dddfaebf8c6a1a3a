"""The figures of an assessment, for the whole map or one zone. Only a probability sample says anything of area."""

from typing import Any

import numpy as np

from geoprep.assessment.estimators import Estimator, changed, share
from geoprep.assessment.zones import Zone


def of_classes(
    estimator: Estimator,
    designed: bool,
    zone: Zone,
    inside: np.ndarray,
    names: list[str],
    codes: list[int],
    mapped: np.ndarray,
    truth: np.ndarray,
) -> dict[str, Any]:
    """`mapped` and `truth` are indices into `names`, of which the first have `codes`."""
    classes, whole = {}, sum(zone.hectares.values())
    for index, name in enumerate(names):
        says, is_so = inside & (mapped == index), inside & (truth == index)
        own: dict[str, Any] = {"mapped_ha": float(zone.hectares[codes[index]]) if index < len(codes) else 0.0}
        own["code"] = codes[index] if index < len(codes) else None
        if designed:
            own["area_ha"] = share(estimator, is_so, inside, whole)
        own["users"] = share(estimator, is_so, says)
        own["producers"] = share(estimator, says, is_so, certain=not own["mapped_ha"])
        classes[name] = own | {"points_mapped": int(says.sum()), "points_true": int(is_so.sum())}
    confusion = np.bincount((mapped * len(names) + truth)[inside], minlength=len(names) ** 2).reshape(len(names), -1)
    accuracy = share(estimator, mapped == truth, inside)
    return {
        "points": int(inside.sum()),
        "mapped_ha": whole,
        "accuracy": accuracy,
        "classes": classes,
        "confusion": confusion.tolist(),
    }


def of_values(
    estimator: Estimator,
    designed: bool,
    zone: Zone,
    inside: np.ndarray,
    bands: dict[str, int],
    mapped: np.ndarray,
    truth: np.ndarray,
) -> dict[str, Any]:
    """`truth` has a column for each of `bands`. The true mean is the map's, less the mean error at the points."""
    values, whole = {}, sum(zone.hectares.values())
    for (name, band), observed in zip(bands.items(), truth.T, strict=True):
        known = 1.0 * (inside & np.isfinite(observed + mapped[:, band]))
        errors, observed = (np.where(known, part, 0) for part in (mapped[:, band] - observed, observed))
        centred = known * (observed - (estimator.ratio(observed, known)["estimate"] or 0))
        mean = float(np.broadcast_to(zone.sums, mapped.shape[1])[band] / whole) if whole else None
        own: dict[str, Any] = {"mapped_mean": mean}
        if designed and mean is not None:
            own["mean"] = changed(estimator.ratio(known * mean - errors, known), float)
        values[name] = own | {
            "bias": estimator.ratio(errors, known),
            "mae": changed(estimator.ratio(np.abs(errors), known), lambda value: max(value, 0)),
            "rmse": changed(estimator.ratio(errors**2, known), lambda value: max(value, 0) ** 0.5),
            "r2": changed(estimator.ratio(centred**2 - errors**2, centred**2), lambda value: min(value, 1)),
        }
    return {"points": int(inside.sum()), "mapped_ha": whole, "values": values}
