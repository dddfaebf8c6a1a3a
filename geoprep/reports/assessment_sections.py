"""What a report says about an assessment."""

from typing import Any

import numpy as np

from geoprep.reports import charts
from geoprep.reports.content import Listing, Picture, Section, synthetic_notes
from geoprep.results import assessment_tables


def assessment_sections(assessment: dict[str, Any]) -> list[Section]:
    whole = _section("Accuracy", assessment)
    whole.notes += [*synthetic_notes(assessment["synthetic"]), *assessment_tables.notes(assessment)]
    if "classes" in assessment:
        matrix = charts.confusion_matrix(np.array(assessment["confusion"]).T, list(assessment["classes"]))
        whole.pictures.append(Picture.of(matrix, "The points, unweighted, shaded by each row's share."))
        if assessment["design"]:
            whole.pictures.append(_areas(assessment["classes"]))
    return [whole, *(_section(f"Zone {name}", zone) for name, zone in assessment["zones"].items())]


def _section(title: str, findings: dict[str, Any]) -> Section:
    header, rows = assessment_tables.table(findings)
    caption = "User's accuracy: how much of what is mapped as a class is it. Producer's: how much of a class is found."
    return Section(
        title, [assessment_tables.headline(findings)], [Listing(rows, header, caption if "classes" in findings else "")]
    )


def _areas(classes: dict[str, Any]) -> Picture:
    low, true, high = (
        np.array([own["area_ha"][key] for own in classes.values()]) for key in ("low", "estimate", "high")
    )
    series = {"mapped": [own["mapped_ha"] for own in classes.values()], "error-adjusted": true.tolist()}
    figure = charts.grouped_bars(list(classes), series, "Hectares")
    figure.axes[0].errorbar(true, np.arange(len(true)) + 0.2, xerr=[true - low, high - true], fmt="none", color="black")
    return Picture.of(figure, "Areas as mapped, and adjusted for the map's errors with 95% intervals.")
