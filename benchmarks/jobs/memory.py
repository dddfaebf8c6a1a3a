"""Time and peak memory of whole commands, at one and ten times the input."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import scenes
from benchmarks.harness import measured, sized, table_row
from benchmarks.jobs import photos, tiles

# Of the survey's cells.
HUNDREDTH, TENTH, TENFOLD = (
    (round(scenes.SURVEY_SHAPE[0] * share**0.5), round(scenes.SURVEY_SHAPE[1] * share**0.5))
    for share in (0.01, 0.1, 10)
)
PATCHES, JPEGS, TRAINING_PATCHES, STEPS = sized((100_000, 100, 10_000, 50), quick=(1000, 10, 200, 2))
COUNTRY_SIDES = sized((10_000, 31_700), quick=(1000, 3200))


def run(inputs: Path, work: Path) -> Iterator[str]:
    def row(name: str, size: str, out: str, gigabytes: float, commands: Sequence[Sequence[object]]) -> str:
        figures = [measured(*words, "-o", work / out, "--overwrite") for words in commands]
        target = f"{gigabytes:g} GB"
        if max(peak for _, peak in figures) > gigabytes * 1e9:
            target += ", **missed**"
        return table_row(name, size, *(f"{taken:.1f} s, {peak / 1e9:.2f} GB" for taken, peak in figures), target)

    yield ""
    yield table_row("Command", "Input", "Time and memory", "Ten times the input", "Target")
    yield table_row(*["---"] * 5)
    commands = [
        ("patches", scenes.bathymetry(inputs, shape), "--points", scenes.points(inputs, shape, count))
        for shape, count in ((scenes.SURVEY_SHAPE, PATCHES), (TENFOLD, 10 * PATCHES))
    ]
    yield row("`patches`, sizes 16 and 32", f"{PATCHES:,} from {_cells(scenes.SURVEY_SHAPE)}", "p.zarr", 1, commands)
    commands = [tiles.words(*scenes.country(inputs, side)) for side in COUNTRY_SIDES]
    yield row("`tiles`", f"{(COUNTRY_SIDES[0] // 100) ** 2:,} pairs", "tiles.zarr", 1.5, commands)
    commands = [("images", scenes.jpegs(inputs, photos.SHAPE, count)) for count in (JPEGS, 10 * JPEGS)]
    yield row("`images`", f"{JPEGS} JPEGs of 1360 x 1024", "images.zarr", 1.5, commands)
    rasters = [scenes.bathymetry(inputs, shape) for shape in (TENTH, scenes.SURVEY_SHAPE)]
    commands = [("align", raster, "--crs", "EPSG:4326") for raster in rasters]
    yield row("`align`", _cells(TENTH), "aligned.tif", 1.5, commands)
    commands = [("terrain", raster, "--layer", "slope", "--layer", "tpi") for raster in rasters]
    yield row("`terrain`, two layers", _cells(TENTH), "terrain.tif", 1.5, commands)
    stores = [scenes.patch_store(inputs, count) for count in (TRAINING_PATCHES, 10 * TRAINING_PATCHES)]
    stores = [store.copy_into(work) for store in stores]  # training adds a split
    commands = [("train", "simclr", store, "--set", f"steps={STEPS}") for store in stores]
    yield row(f"`train simclr`, {STEPS} steps", f"{TRAINING_PATCHES:,} patches", "simclr", 3, commands)
    habitat = scenes.reef_run(inputs, work, "habitat")
    commands = [("predict", habitat, scenes.bathymetry(inputs, shape)) for shape in (HUNDREDTH, TENTH)]
    yield row("`predict`, `habitat` with all layers", _cells(HUNDREDTH), "map.tif", 2, commands)


def _cells(shape: tuple[int, int]) -> str:
    return f"{shape[1]:,} x {shape[0]:,} cells"
