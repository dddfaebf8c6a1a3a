"""How an assessment is written, on the terminal and in reports alike."""

from typing import Any

_DESIGNS = {
    "stratified": "The points are a stratified random sample, so these figures hold for the whole map.",
    "random": "The points are a simple random sample, so these figures hold for the whole map.",
    None: "The points are not a probability sample, so these scores hold only for ground like theirs and say nothing "
    "of areas. Intervals come from resampling blocks. For areas, check the points of geoprep sample.",
}
_CLASS_COLUMNS = {
    "area_ha": ("True hectares", ",.1f"),
    "users": ("User's accuracy", ".3f"),
    "producers": ("Producer's", ".3f"),
}
_VALUE_COLUMNS = {"mean": ("True mean", ".4g"), "bias": ("Bias", ".3g"), "rmse": ("RMSE", ".4g"), "r2": ("R²", ".3f")}


def ranged(estimate: dict[str, float | None], style: str) -> str:
    """
    >>> ranged({"estimate": 0.5, "low": 0.25, "high": 0.75}, ".2f")
    '0.50 (0.25 to 0.75)'
    """
    middle, low, high = estimate["estimate"], estimate["low"], estimate["high"]
    return (
        "" if middle is None else format(middle, style) + ("" if low is None else f" ({low:{style}} to {high:{style}})")
    )


def notes(assessment: dict[str, Any]) -> list[str]:
    reasons = {"on_blank_cells": "on blank cells", "off_the_map": "off the map", "unlabelled": "without an answer"}
    left_out = [f"{assessment[key]:,} {reason}" for key, reason in reasons.items() if assessment[key]]
    counted = f"{assessment['points']:,} points were used" + (
        f"; left out: {', '.join(left_out)}." if left_out else "."
    )
    return [counted, _DESIGNS[assessment["design"]], *assessment["notes"]]


def headline(findings: dict[str, Any]) -> str:
    accuracy = findings["points"] and "accuracy" in findings and ranged(findings["accuracy"], ".3f")
    ground = f"{findings['mapped_ha']:,.1f} ha, {findings['points']:,} points."
    return ground + (f" Overall accuracy: {accuracy}." if accuracy else "") + " Ranges are 95%."


def table(findings: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    if "classes" in findings:
        rows, header, first, columns = (
            findings["classes"],
            ["Class", "Mapped hectares"],
            ("mapped_ha", ",.1f"),
            _CLASS_COLUMNS,
        )
    else:
        rows, header, first, columns = (
            findings["values"],
            ["Value", "Mapped mean"],
            ("mapped_mean", ".4g"),
            _VALUE_COLUMNS,
        )
    shown = {key: column for key, column in columns.items() if all(key in row for row in rows.values())}
    cells = [
        [name, format(row[first[0]] or 0, first[1]), *(ranged(row[key], style) for key, (_, style) in shown.items())]
        for name, row in rows.items()
    ]
    return [*header, *(title for title, _ in shown.values())], cells
