"""How scores are written, on the terminal and in reports alike."""

from geoprep.results.metrics import Figure, Metrics, Scores

FIGURES: dict[Figure, str] = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "miou": "mIoU",
    "r2": "R²",
    "rmse": "RMSE",
    "skill": "Skill",
}
_LEAST_SKILL = 0.02
CONTROLS = {
    "majority": "Majority class",
    "depth": "Depth alone",
    "position": "Position alone",
    "kriging": "Kriging",
    "untrained": "Untrained encoder",
    "forest": "Terrain forest",
    "forest_xy": "Forest with coordinates",
    "shuffled_pairs": "Shuffled pairs",
}


def control_title(name: str, metrics: Metrics) -> str:
    return "Training mean" if name == "majority" and "r2" in metrics["test"] else CONTROLS.get(name, name)


def lack_of_skill(metrics: Metrics | None) -> list[str]:
    """The sentence that must come first, if a model has not been shown to beat the training mean."""
    if metrics is None or "skill" not in metrics["test"]:
        return []
    test = metrics["test"]
    low = (test["intervals"]["skill"] or [test["skill"]])[0]
    if low > 0 and test["skill"] >= _LEAST_SKILL:
        return []
    none = test["skill"] < _LEAST_SKILL
    finding = "no skill: it does no better" if none else "no skill that its test can show: it may do no better"
    return [
        f"This model has {finding} on held-out places than the same answer everywhere "
        f"(skill {with_interval(test, 'skill')}). Do not rely on its map."
    ]


def value_table(metrics: Metrics) -> tuple[list[str], list[list[str]]]:
    """Each value's own scores, where there are several."""
    values = metrics["test"].get("per_value", {})
    rows = [
        [name, f"{own['r2']:.3f}", f"{own['rmse']:.4g}", with_interval(own, "skill"), f"{own['coverage']:.0%}"]
        for name, own in values.items()
    ]
    return ["Value", "R²", "RMSE", "Skill", "90% intervals hold"], rows if len(rows) > 1 else []


def figures_in(metrics: Metrics) -> list[Figure]:
    return [name for name in FIGURES if name in metrics["test"]]


def with_interval(scores: Scores, figure: Figure, sign: str = "") -> str:
    """
    >>> with_interval({"miou": 0.5, "intervals": {"miou": [0.4, 0.61]}}, "miou")
    '0.500 (0.40 to 0.61)'
    """
    interval = scores["intervals"][figure]
    return f"{scores[figure]:{sign}.3f}" + (
        f" ({interval[0]:{sign}.2f} to {interval[1]:{sign}.2f})" if interval else ""
    )


def score_table(metrics: Metrics) -> tuple[list[str], list[list[str]]]:
    """A header and rows: the model, then its controls."""
    methods = {metrics["recipe"]: metrics["test"]} | {
        control_title(k, metrics): v for k, v in metrics["controls"].items()
    }
    figures = figures_in(metrics)
    rows = [[name, *(with_interval(scores, figure) for figure in figures)] for name, scores in methods.items()]
    return ["Method", *(FIGURES[figure] for figure in figures)], rows


def probe_table(metrics: Metrics) -> tuple[list[str], list[list[str]]]:
    """Accuracy by input and by the way that the features are read."""
    ways = {"linear": "Linear probe", "neighbours": "Nearest neighbours", "fine_tuned": "Fine-tuned"}
    probes = metrics.get("probes", {})
    used = [way for way in ways if any(way in scores for scores in probes.values())]
    rows = [[name, *(with_interval(scores[way], "accuracy") for way in used)] for name, scores in probes.items()]
    return ["Accuracy from", *(ways[way] for way in used)], rows


def further_facts(metrics: Metrics) -> list[str]:
    lines = []
    if "retrieval" in metrics:
        found = metrics["retrieval"]
        lines.append(
            f"Finding a test patch's own photo among {found['candidates']}: first {found['top1']:.1%} of the time, "
            f"in the first five {found['top5']:.1%} "
            f"(chance: {1 / found['candidates']:.1%} and {min(5 / found['candidates'], 1):.1%})."
        )
    if "thresholded_miou" in metrics["test"]:
        ious = ", ".join(
            f"{name} {own['iou']:.3f}" for name, own in metrics["test"]["per_class"].items() if own["support"]
        )
        lines += [
            f"IoU: {ious}.",
            f"Thresholded per-image mIoU, which runs high: {metrics['test']['thresholded_miou']:.3f}.",
        ]
    if "tags" in metrics:
        tags = "Tags of {samples:,} test images: macro-F1 {macro_f1:.3f} (majority class: {majority_macro_f1:.3f})."
        lines.append(tags.format(**metrics["tags"]))
    if "skill" in metrics["test"]:
        lines.append("Skill is 0 for the training mean given everywhere, and 1 for no error.")
    if "coverage" in metrics["test"]:
        lines.append(f"90% intervals held {metrics['test']['coverage']:.1%} of the tested values.")
    if "brier" in metrics["test"]:
        lines.append(f"Brier score: {metrics['test']['brier']:.3f}.")
    if "trust" in metrics:
        trust = metrics["trust"]
        lines.append(
            f"90% prediction sets held the true class for {trust['coverage']:.1%} of test samples, with "
            f"{trust['set_size']:.2f} classes on average. Calibration error: {trust['calibration_error']:.3f}."
        )
    return lines


def score_caption(metrics: Metrics) -> str:
    test, split = metrics["test"], metrics["split"]
    how = f"{split['folds']} folds by {split['by']}, pooled" if split.get("folds") else f"split by {split['by']}"
    how = {"own": "the data set's own split", "another store": "of another store"}.get(split["by"], how)
    return f"{test['samples']:,} test samples ({how}). 95% intervals from resampling {test['blocks']} blocks."


def verdict(metrics: Metrics) -> str:
    """One sentence on the model against its strongest control."""
    if not metrics["lead"]:
        return "There are no controls to compare with."
    figure = figures_in(metrics)[-1]
    name = min(metrics["lead"], key=lambda control: metrics["lead"][control][figure])
    lead = metrics["lead"][name]
    low, high = lead["intervals"][figure] or (-1, 1)
    standing = "is ahead of" if low > 0 else "is behind" if high < 0 else "cannot be told apart from"
    return (
        f"The model {standing} its strongest control ({control_title(name, metrics).lower()}): "
        f"{FIGURES[figure]} {with_interval(lead, figure, '+')}."
    )
