"""How a map's areas are written, on the terminal and in reports alike."""

from typing import Any


def area_table(summary: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    """A header and rows, from a map's summary."""
    areas = summary["areas"]
    if "mean" in areas[0]:
        style = ".1%" if "expected_hectares" in areas[0] else ".4g"
        columns = {
            "Value": [row["value"] for row in areas],
            "Mean": [_ranged(row, "mean", "mean", style) for row in areas],
        }
    else:
        styles = {"Class": ("class", ""), "Hectares": ("hectares", ",.1f"), "Share": ("share", ".1%")}
        columns = {title: [format(row[key], style) for row in areas] for title, (key, style) in styles.items()}
    if "expected_hectares" in areas[0]:
        columns["Expected hectares"] = [_ranged(row, "expected_hectares", "expected", ",.1f") for row in areas]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _ranged(row: dict[str, Any], key: str, stem: str, style: str) -> str:
    low, high = row[f"{stem}_low"], row[f"{stem}_high"]
    return format(row[key], style) + ("" if low is None else f" ({low:{style}} to {high:{style}})")


def extent_notes(summary: dict[str, Any]) -> list[str]:
    notes = []
    if summary["left_out"]:
        reasons = "; ".join(f"{reason.lower()}, {hectares:,.1f} ha" for reason, hectares in summary["left_out"].items())
        unlike = any("--area" not in reason for reason in summary["left_out"])
        notes.append(f"Left blank: {reasons}." + (" --extrapolate maps what is unlike the labels." if unlike else ""))
    if summary["applicable"] is not None:
        notes.append(
            f"{summary['applicable']:.0%} of the map is inside the area of applicability, where the terrain is like "
            "the labels'. The scores say nothing about the rest."
        )
    return notes
