"""The web page of an assessment: its figures, the map with the points on it, and how both were made."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
import rasterio

import geoprep
from geoprep.raster.crs import crs_name
from geoprep.reports import charts
from geoprep.reports.assessment_sections import assessment_sections
from geoprep.reports.content import Listing, Section
from geoprep.reports.map_sections import checked_map
from geoprep.reports.page import write_page
from geoprep.results.map import Map
from geoprep.runtime.command_lines import command_line

if TYPE_CHECKING:
    from geoprep.assessment.census import Census


def write_assessment(
    page: Path, assessment: dict[str, Any], census: Census, places: np.ndarray, options: dict[str, Any]
) -> None:
    source = census.raster.sources[0]
    facts = [["Map", census.name], ["CRS", crs_name(census.grid.crs)]]
    facts.append(["Versions", f"geoprep {geoprep.__version__}, GDAL {rasterio.__gdal_version__}"])
    origin = Section("How this was made", tables=[Listing(facts)], commands=[command_line("assess", options)])
    with matplotlib.rc_context(charts.STYLE):
        whole, *zones = assessment_sections(assessment)
        pictures = []
        if source.path and not source.part and len(census.raster.sources) == 1 and source.grid.north_up:
            made = Map(source.path)
            whole.warnings, origin.commands = made.facts.warnings, [*made.facts.commands, *origin.commands]
            legend = None if census.holds_values else census.legend(assessment_codes(assessment))
            pictures = [checked_map(made, legend, places)]
        write_page(page, [Path(source.path or census.name)], [whole, *pictures, *zones, origin])


def assessment_codes(assessment: dict[str, Any]) -> list[int]:
    return [own["code"] for own in assessment["classes"].values() if own["code"] is not None]
