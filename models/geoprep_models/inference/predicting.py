"""`geoprep predict`: a run's map of a raster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from geoprep.arguments import PathLike, as_list
from geoprep.errors import GeoprepError, require_range
from geoprep.journal import Journal, stamps
from geoprep.maps.areas import write_areas
from geoprep.maps.layers import Map
from geoprep.outputs import staged
from geoprep.progress import log
from geoprep.raster.sinks import require_geotiff_name, write_cogs
from geoprep.raster.source import MAP_TAG, RasterLike
from geoprep.raster.stack import Stack, open_stack
from geoprep.tasks import Workers
from geoprep_models.devices import choose_device
from geoprep_models.inference.blending import Blender
from geoprep_models.inference.layers import Layers
from geoprep_models.inference.placing import model_grid, require_suitable
from geoprep_models.inference.sliding import Slider, runs_densely
from geoprep_models.inference.terrain_types import TerrainTypes
from geoprep_models.networks.models import Classifier
from geoprep_models.runs import Run

_PATCH_BLOCK, _TILE_BLOCK = 256, 512
_DEFAULT_STRIDE, _DEFAULT_TYPES = 4, 8


def predict(
    run: PathLike,
    rasters: "RasterLike | Sequence[RasterLike]",
    *,
    out: PathLike,
    layer: Mapping[str, RasterLike] | None = None,
    like: "RasterLike | None" = None,
    stride: int | None = None,
    types: int | None = None,
    polygons: bool = False,
    report: bool = True,
    negate: PathLike | Sequence[PathLike] = (),
    raster_crs: Any = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Map:
    """Write a class COG to `out` and, beside it, the layers that say where it can be trusted.

    Args:
        layer: The further rasters that the run learnt from, by band name.
        like: A raster whose grid to map on. By default it is the input's, resampled if its cells differ from the run's.
        stride: For patch models, cells between predictions. By default 1, or 4 if the encoder cannot run densely.
        types: Map this many kinds of terrain instead of classes. A run without labels maps 8.
        polygons: Also write the classes as a GeoPackage.
        report: Also write a web page with the maps.
    """
    opened, threads = Run(run), torch.get_num_threads()
    require_geotiff_name(out)
    require_range("--stride", 1 if stride is None else stride, 1, 256)
    require_range("--types", 2 if types is None else types, 2, 100)
    inputs = [*as_list(rasters), *(layer or {}).values(), like]
    with (
        staged(out, "file", overwrite, inputs, companions=Map.companions(out), resume=resume) as draft,
        open_stack(rasters, layer, raster_crs, as_list(negate)) as stack,
        Workers(workers, scheduler) as pool,
    ):
        layers = _layers(opened, stack, like, stride, types, seed, pool)
        synthetic = opened.facts["store"]["synthetic"] or any(source.synthetic for source in stack.base.sources)
        drafted = Map(draft)
        products = {
            drafted.layer(name): replace(product, synthetic=synthetic, tags={MAP_TAG: opened.recipe.name})
            for name, product in layers.products().items()
        }
        job = (
            stamps([opened.path / "model.safetensors", *stack.source_paths]),
            layers.grid,
            types,
            seed,
            as_list(negate),
        )
        try:
            side = _PATCH_BLOCK if isinstance(layers.answers, Slider) else _TILE_BLOCK
            write_cogs(products, layers, pool, side, Journal(draft, *job))
        finally:
            torch.set_num_threads(threads)
        write_areas(drafted)
        if polygons:
            from geoprep.maps.outlines import write_polygons

            write_polygons(drafted)
        if report:
            from geoprep.reports.page import map_report

            map_report(drafted, None if layers.types else opened.path)
    return Map(out)


def _layers(
    run: Run, stack: Stack, like: Any, stride: int | None, types: int | None, seed: int, pool: Workers
) -> Layers:
    model = run.model().to(choose_device())
    if not model.reads_terrain:
        raise GeoprepError(f"{run.path} learnt from photos, so it cannot map a raster. Give it a folder of images.")
    require_suitable(run, stack)
    grid = model_grid(run, stack.base.grid, like)
    if not isinstance(model, Classifier):
        if types or (stride or 1) > 1:
            raise GeoprepError(f"{run.path} is a segmentation run; --types and --stride are for patch models.")
        return Layers(Blender(model, stack.on(grid), grid), stack.on(grid))
    if stride is None and not runs_densely(model):
        stride = _DEFAULT_STRIDE
        log.info("This encoder cannot run densely, so each map cell is %d cells wide; see --stride.", stride)
    slider = Slider(model, stack, grid, stride or 1)
    found = TerrainTypes.found(slider, types or _DEFAULT_TYPES, seed, pool) if types or not model.classes else None
    return Layers(slider, stack.on(grid), found)
