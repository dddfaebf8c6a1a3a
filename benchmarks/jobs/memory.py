"""Time and peak memory at one and ten times the input."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import scenes
from benchmarks.harness import GEOPREP, command_time, measured, memory_row


def run(work: Path) -> Iterator[str]:
    yield f"| `geoprep --help` | {command_time(*GEOPREP, '--help'):.2f} s | | | | under 0.3 s |"
    for name, shape, count in (("survey", scenes.SURVEY_SHAPE, 100_000), ("survey-10x", (16320, 44411), 1_000_000)):
        raster = scenes.bathymetry(work, name, shape)
        points = scenes.points(work, shape, count)
        command = (*GEOPREP, "patches", raster, "--points", points, "-o", work / "ours.zarr", "--overwrite")
        yield memory_row(f"{count:,} patches of 16 and 32, {shape[1]:,} x {shape[0]:,} cells", *measured(*command), 1e9)
