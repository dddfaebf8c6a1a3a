"""The habitat recipe over a whole survey, and over a tenth of it."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import scenes
from benchmarks.harness import GEOPREP, measured, memory_row
from benchmarks.jobs.maps import reef_run


def run(work: Path) -> Iterator[str]:
    for name, shape in (("survey-tenth", (1632, 4441)), ("survey", scenes.SURVEY_SHAPE)):
        inputs = reef_run(work, "habitat"), scenes.bathymetry(work, name, shape)
        figures = measured(*GEOPREP, "predict", *inputs, "-o", work / "map.tif", "--overwrite")
        yield memory_row(f"Habitat map of {shape[1]:,} x {shape[0]:,} cells", *figures, 2e9)
