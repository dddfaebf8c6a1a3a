"""`geoprep predict`: a run's map of a raster."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import rasterio
import torch

import geoprep
from geoprep.bands import height_index, require_suitable
from geoprep.limits import Limits
from geoprep.raster.options import Rasters, ReadsLayers
from geoprep.raster.reading.source import MAP_TAG, RasterLike
from geoprep.raster.stack import Stack
from geoprep.raster.writing.blocks import require_geotiff_name, write_cogs
from geoprep.results.areas import Areas
from geoprep.results.map import Map, MapFacts
from geoprep.results.score_tables import lack_of_skill
from geoprep.runtime.arguments import PathLike, as_list, display_name
from geoprep.runtime.checksums import checksum
from geoprep.runtime.command_lines import command_line
from geoprep.runtime.errors import GeoprepError, listing, require_range
from geoprep.runtime.journal import Journal
from geoprep.runtime.json_files import write_json
from geoprep.runtime.options import Input, Resumable, Scalable, Seeded, command
from geoprep.runtime.paths import as_path
from geoprep.runtime.progress import log
from geoprep.runtime.sizes import Size
from geoprep.runtime.staging import check_output, scratch_folder, staged
from geoprep.runtime.workers import Workers
from geoprep.tables.writing import write_csv
from geoprep_models.api.options import RUN_DOC, UsesRun
from geoprep_models.inference.blending import Blender
from geoprep_models.inference.extent import Extent, limits_of
from geoprep_models.inference.layers import Layers, ModelLayers
from geoprep_models.inference.map_facts import commands_behind, labels_on
from geoprep_models.inference.placing import model_grid
from geoprep_models.inference.sliding import Slider, runs_densely
from geoprep_models.runs.run import Run

_DEFAULT_STRIDE, _DEFAULT_TYPES = 4, 8
_FOR_RASTERS = (
    "layer",
    "like",
    "stride",
    "types",
    "area",
    "extrapolate",
    "polygons",
    "kind",
    "nodata",
    "z_unit",
    "negate",
    "raster_crs",
)


@dataclass(frozen=True, kw_only=True)
class PredictOptions(Resumable, ReadsLayers, Scalable, Seeded, UsesRun):
    run: Input[PathLike] = field(kw_only=False, doc=RUN_DOC)
    rasters: Input[Rasters] = field(
        kw_only=False, doc="Files, folders or DataArrays, read as one mosaic; for a run on photos, a folder of them."
    )
    like: Input[RasterLike | None] = field(
        default=None,
        doc="A raster whose grid to map on. By default the input's, resampled if its cells differ from the run's.",
    )
    stride: int | None = field(
        default=None,
        doc="For patch models, cells between predictions. By default 1, or 4 if the encoder cannot run densely.",
    )
    types: int | None = field(
        default=None, doc="Map this many kinds of terrain instead of classes. A run without labels maps 8."
    )
    area: Input[Any] = field(default=None, doc="Polygons outside which nothing is mapped.")
    extrapolate: bool = field(
        default=False,
        doc="Also map what is unlike the labels: land, other heights, gaps in a layer and categories without a label.",
    )
    min_area: float | None = field(default=None, doc="The smallest polygon, in hectares; by default 9 cells.")
    polygons: bool = field(default=False, doc="Also write the classes as a GeoPackage.")
    report: bool = field(default=True, doc="Also write a web page with the maps.")
    overlays: bool = field(default=False, doc="For images, also write each with its mask over it, in a subfolder.")

    def __post_init__(self) -> None:
        require_range("--stride", 1 if self.stride is None else self.stride, 1, 256)
        require_range("--types", 2 if self.types is None else self.types, 2, 100)
        require_range("--min-area", self.min_area or 0, 0, 1e9)
        if self.min_area is not None and not self.polygons:
            raise GeoprepError("--min-area has no use without --polygons. Give both or neither.")

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        given = ["--" + name.replace("_", "-") for name in names if name in self.provenance]
        if given:
            raise GeoprepError(f"{self.run} {reason}, so it makes no use of {listing(given)}.")


@command(PredictOptions)
def predict(options: PredictOptions) -> Map | Path | Size:
    """Write a COG of classes or values to `out` and, beside it, the layers that say where it can be trusted.

    A run on camera images takes a folder instead, and writes a folder of masks with the same stems.

    Returns:
        The map; or for images, the folder.

    Examples:
        >>> geoprep_models.predict("runs/habitat", "bathy.tif", out="reef.tif").layer("entropy").name
        'reef_entropy.tif'
    """
    run = Run(options.run)
    device = run.device(options.device)
    threads = 1 if device.type == "mps" else options.workers  # Metal crashes when several threads drive it
    with _threads_restored(), Workers(threads, options.scheduler) as pool:
        return (_map if run.spec.reads_terrain else _pictures)(run, options, device, pool)


@contextlib.contextmanager
def _threads_restored() -> Iterator[None]:
    """Each task sets torch to one thread."""
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _pictures(run: Run, options: PredictOptions, device: torch.device, pool: Workers) -> Path | Size:
    from geoprep_models.inference.pictures import output_names, pictures_to_predict, predict_pictures

    if len(as_list(options.rasters)) != 1 or Path(options.out).suffix.lower() in (".tif", ".tiff"):
        raise GeoprepError(f"{run.path} learnt from photos. Give it one folder of images, and a folder as -o.")
    if not run.task.outputs:
        raise GeoprepError(f"{run.path} learnt from no labels, so it has nothing to predict. Use geoprep embed.")
    options.refuse(_FOR_RASTERS, "learnt from photos")
    options.refuse(() if run.task.per_pixel else ("overlays",), "draws no masks")
    root, paths = pictures_to_predict(as_list(options.rasters)[0])
    if options.dry_run:
        return Size(len(paths), "images", sum(path.stat().st_size for path in paths))
    written = output_names(root, paths, run.task.per_pixel, options.overlays)
    with staged(options.output.reading(paths), "folder", companions=written) as draft:
        journal = Journal(draft, options.resume_key(paths), checksum(run.path / "model.safetensors"))
        predict_pictures(run.task, run.model().to(device), root, paths, draft, options.overlays, pool, journal)
    return as_path(options.out)


def _map(run: Run, options: PredictOptions, device: torch.device, pool: Workers) -> Map | Size:
    require_geotiff_name(options.out)
    options.refuse(("overlays",), "maps rasters")
    if run.spec.values and not options.types:
        options.refuse(("polygons",), "maps values")
    if not options.dry_run:
        check_output(options.output, "file")
    with options.open_stack(options.rasters, expected=run.inputs.bands) as stack:
        layers = _layers(run, stack, options, device, pool)
        if options.dry_run:
            raw_bytes = sum(product.raw_bytes for product in layers.products().values())
            return Size(layers.grid.height * layers.grid.width, "cells", raw_bytes)
        asked = [name for name in ("polygons", "report") if getattr(options, name)]
        companions = Map(options.output.final).companions([*layers.products(), "areas", "facts", *asked])
        with staged(options.output.reading(stack.source_names), "file", companions=companions) as draft:
            drafted = Map(draft)
            synthetic = run.facts.store.synthetic or stack.synthetic
            products = {
                drafted.layer(name): replace(product, synthetic=synthetic, tags={MAP_TAG: run.recipe.name})
                for name, product in layers.products().items()
            }
            journal = Journal(draft, options.resume_key(stack.source_paths), checksum(run.path / "model.safetensors"))
            write_cogs(products, layers, pool, layers.answers.block, journal)
            _describe(drafted, run, stack, options, pool)
            if options.polygons:
                from geoprep.results.outlines import write_polygons

                write_polygons(drafted, options.min_area, scratch_folder(draft))
            if options.report:
                from geoprep.reports.page import map_report

                map_report(Map(draft), run.path if run.task.outputs and not options.types else None)
    return Map(options.out)


def _describe(drafted: Map, run: Run, stack: Stack, options: PredictOptions, pool: Workers) -> None:
    """Write the map's areas and facts."""
    areas, metrics = Areas.measured(drafted, pool), None if options.types else run.metrics
    if not areas.mapped and areas.hectares_left_out:
        raise GeoprepError(
            f"All of {stack.base.name} would be left out ({listing(areas.hectares_left_out).lower()}), as it is unlike "
            f"the labels of {run.path}. Check the rasters; or map it all the same with --extrapolate."
        )
    write_csv(drafted.layer("areas"), areas.table(metrics.get("mean_errors", {}) if metrics else {}, run.spec.shares))
    facts = MapFacts(
        warnings=[*lack_of_skill(metrics), *stack.notes(drafted.source.grid)],
        shares=run.spec.shares,
        heights_point=_heights_point(run, stack),
        left_out=areas.hectares_left_out,
        applicable=areas.applicable_share,
        sources=[source.location for source in stack.base.sources],
        options=options.provenance,
        commands=[
            *commands_behind(run),
            command_line("predict", options.provenance | {"out": display_name(options.out)}),
        ],
        versions=run.facts.versions | {"geoprep": geoprep.__version__, "GDAL": rasterio.__gdal_version__},
        samples=labels_on(drafted.source.grid, run),
    )
    write_json(drafted.layer("facts"), asdict(facts))


def _heights_point(run: Run, stack: Stack) -> str:
    """In the ground layer, where declared depths have been flipped already."""
    place = height_index(stack.bands)
    if place is None:
        return "nowhere"
    return "up" if stack.bands[place].sign or (run.spec.limits and run.spec.limits.sea < 0) else ""


def _layers(run: Run, stack: Stack, options: PredictOptions, device: torch.device, pool: Workers) -> Layers:
    require_suitable(stack.inputs, run.inputs)
    model, grid, stride = run.model().to(device), model_grid(run, stack.base.grid, options.like), options.stride
    aligned = stack.on(grid)

    def extent(step: int, limits: Limits | None) -> Extent:
        if options.area is None:
            return Extent(limits, options.extrapolate)
        from geoprep.raster.polygons import Polygons, read_polygons

        return Extent(limits, options.extrapolate, Polygons(read_polygons(options.area), grid.coarsened(step)))

    if run.task.per_pixel:
        options.refuse(("types",) if stride == 1 else ("types", "stride"), "is a segmentation run")
        return ModelLayers(Blender(model, run.task, aligned, grid), aligned, stack.bands, extent(1, limits_of(model)))
    model = run.task.embedder(model)
    if stride is None and not runs_densely(model):
        stride = _DEFAULT_STRIDE
        log.info("This encoder cannot run densely, so each map cell is %d cells wide; see --stride.", stride)
    slider = Slider(model, run.task, stack, grid, stride or 1)
    if run.task.outputs and not options.types:
        return ModelLayers(slider, aligned, stack.bands, extent(slider.stride, limits_of(model)))
    from geoprep_models.inference.terrain_types import TerrainTypes  # scikit-learn is slow to load

    count = options.types or _DEFAULT_TYPES
    return TerrainTypes.found(slider, aligned, extent(slider.stride, None), count, options.seed, pool)
