"""Scores from confusion matrices, with intervals by resampling whole blocks."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from geoprep.results.metrics import Scores

_RESAMPLES = 1000


def confusions(truth: np.ndarray, predicted: np.ndarray, blocks: np.ndarray, count: int, classes: int) -> np.ndarray:
    """Counts by (block, true class, predicted class). Truth below 0 is left out."""
    cells = (np.broadcast_to(blocks, truth.shape).astype(np.int64) * classes + truth) * classes + predicted
    return np.bincount(cells[truth >= 0], minlength=count * classes**2).reshape(count, classes, classes)


def _margins(confusion: np.ndarray) -> np.ndarray:
    """Right, true and predicted counts by class, on a new second-last axis."""
    return np.stack(
        [np.diagonal(confusion, axis1=-2, axis2=-1), confusion.sum(axis=-1), confusion.sum(axis=-2)], axis=-2
    )


def _headline(margins: np.ndarray) -> dict[str, np.ndarray]:
    """Means run over the classes that the truth has: an absent class is neither a success nor a failure."""
    right, true, predicted = np.moveaxis(margins.astype(float), -2, 0)
    present = (true > 0).sum(axis=-1)
    return {
        "accuracy": right.sum(axis=-1) / true.sum(axis=-1),
        "macro_f1": (2 * right / np.maximum(true + predicted, 1)).sum(axis=-1) / present,
        "miou": (right / np.maximum(true + predicted - right, 1)).sum(axis=-1) / present,
    }


def headline(confusion: np.ndarray) -> dict[str, float]:
    return {name: float(value) for name, value in _headline(_margins(confusion)).items()}


def _resampled(by_block: np.ndarray) -> dict[str, np.ndarray]:
    """Always the same draws, so that two methods on one test set can be compared draw by draw."""
    margins = _margins(by_block[by_block.any(axis=(1, 2))])
    draws = np.random.default_rng(0).multinomial(len(margins), np.full(len(margins), 1 / len(margins)), _RESAMPLES)
    return _headline(np.tensordot(draws.astype(float), margins.astype(float), 1))


def _intervals(draws: dict[str, np.ndarray], by_block: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    enough = by_block.any(axis=(1, 2)).sum() > 1
    return {name: np.percentile(draws[name], [2.5, 97.5]).tolist() if enough else None for name in names}


def scores(by_block: np.ndarray, classes: Sequence[str], figures: Sequence[str]) -> Scores:
    confusion = by_block.sum(axis=0)
    per_class = {}
    for name, (right, true, predicted) in zip(classes, _margins(confusion).T.tolist(), strict=True):
        per_class[name] = {
            "support": true,
            "precision": right / predicted if predicted else None,
            "recall": right / true if true else None,
            "f1": 2 * right / (true + predicted) if true else None,
        }
        if "miou" in figures:
            per_class[name]["iou"] = right / (true + predicted - right) if true else None
    found = {
        **{name: value for name, value in headline(confusion).items() if name in figures},
        "intervals": _intervals(_resampled(by_block), by_block, figures),
        "per_class": per_class,
        "confusion": confusion.tolist(),
    }
    return cast(Scores, found)


def lead(model: np.ndarray, control: np.ndarray, figures: Sequence[str]) -> Scores:
    """How far the model is ahead of a control on the same blocks."""
    ours, theirs = headline(model.sum(axis=0)), headline(control.sum(axis=0))
    our_draws, their_draws = _resampled(model), _resampled(control)
    gaps = {name: our_draws[name] - their_draws[name] for name in figures}
    ahead = {name: ours[name] - theirs[name] for name in figures}
    return cast(Scores, {**ahead, "intervals": _intervals(gaps, model, figures)})


def thresholded_mious(by_image: np.ndarray, least_pixels: float) -> list[float]:
    """Each image's mean IoU over the classes of which it truly has enough. It runs higher than the data set's mIoU."""
    right, true, predicted = np.moveaxis(_margins(by_image), -2, 0)
    ious = right / np.maximum(true + predicted - right, 1)
    counted = true >= max(least_pixels, 1)
    return [float(row[kept].mean()) for row, kept in zip(ious, counted, strict=True) if kept.any()]


def tag_f1(truth: np.ndarray, guesses: np.ndarray, names: Sequence[str]) -> tuple[float, float, dict[str, float]]:
    """Macro, micro and by tag. Truth of -1 is left out, and so is a tag that no sample has."""
    right, true, predicted = (part.sum(axis=0) for part in (guesses & (truth == 1), truth == 1, guesses & (truth >= 0)))
    by_tag = {name: float(2 * r / (t + p)) for name, r, t, p in zip(names, right, true, predicted, strict=True) if t}
    micro = float(2 * right.sum() / max(true.sum() + predicted.sum(), 1))
    return float(np.mean(list(by_tag.values()) or 0)), micro, by_tag
