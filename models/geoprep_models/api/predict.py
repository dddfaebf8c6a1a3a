"""`geoprep predict`: a run's map of a raster."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from geoprep.raster.reading.source import MAP_TAG, RasterLike
from geoprep.raster.stack import Stack, open_stack
from geoprep.raster.writing.blocks import require_geotiff_name, write_cogs
from geoprep.results.areas import write_areas
from geoprep.results.map import Map
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, require_range
from geoprep.runtime.journal import Journal, stamps
from geoprep.runtime.progress import log
from geoprep.runtime.sizes import Size
from geoprep.runtime.staging import Output, check_output, staged
from geoprep.runtime.workers import Workers
from geoprep_models.devices import choose_device
from geoprep_models.inference.blending import Blender
from geoprep_models.inference.layers import Layers
from geoprep_models.inference.placing import model_grid, require_suitable
from geoprep_models.inference.sliding import Slider, runs_densely
from geoprep_models.networks.models import Classifier
from geoprep_models.runs import Run

_PATCH_BLOCK, _TILE_BLOCK = 256, 512
_DEFAULT_STRIDE, _DEFAULT_TYPES = 4, 8


def predict(
    run: PathLike,
    rasters: RasterLike | Sequence[RasterLike],
    *,
    out: PathLike,
    layer: Mapping[str, RasterLike] | None = None,
    like: RasterLike | None = None,
    stride: int | None = None,
    types: int | None = None,
    polygons: bool = False,
    report: bool = True,
    overlays: bool = False,
    negate: PathLike | Sequence[PathLike] = (),
    raster_crs: Any = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    resume: bool = False,
    dry_run: bool = False,
    overwrite: bool = False,
) -> Map | Path | Size:
    """Write a class COG to `out` and, beside it, the layers that say where it can be trusted.

    A run on camera images takes a folder instead, and writes a folder of masks with the same stems.

    Args:
        layer: The further rasters that the run learnt from, by band name.
        like: A raster whose grid to map on. By default it is the input's, resampled if its cells differ from the run's.
        stride: For patch models, cells between predictions. By default 1, or 4 if the encoder cannot run densely.
        types: Map this many kinds of terrain instead of classes. A run without labels maps 8.
        polygons: Also write the classes as a GeoPackage.
        report: Also write a web page with the maps.
        overlays: For images, also write each with its mask laid over it, in a subfolder.
    """
    opened = Run(run)
    if not opened.spec.reads_terrain:
        from geoprep_models.inference.pictures import predict_pictures

        if len(as_list(rasters)) != 1 or Path(out).suffix.lower() in (".tif", ".tiff"):
            raise GeoprepError(f"{opened.path} learnt from photos. Give it one folder of images, and a folder as -o.")
        with _threads_restored(), Workers(workers, scheduler) as pool:
            options = {"overlays": overlays, "resume": resume, "dry_run": dry_run, "overwrite": overwrite}
            return predict_pictures(opened, as_list(rasters)[0], out, pool, **options)
    require_geotiff_name(out)
    require_range("--stride", 1 if stride is None else stride, 1, 256)
    require_range("--types", 2 if types is None else types, 2, 100)
    inputs = [*as_list(rasters), *(layer or {}).values(), like]
    if not dry_run:
        check_output(Output(out, overwrite, inputs), "file")
    with contextlib.ExitStack() as held:
        stack = held.enter_context(
            open_stack(rasters, layer, raster_crs, as_list(negate), unit=opened.spec.height_unit)
        )
        pool = held.enter_context(Workers(workers, scheduler))
        layers = _layers(opened, stack, like, stride, types, seed, pool)
        if dry_run:
            raw_bytes = sum(product.raw_bytes for product in layers.products().values())
            return Size(layers.grid.height * layers.grid.width, "cells", raw_bytes)
        inputs += stack.source_names  # the files in a folder of rasters
        draft = held.enter_context(
            staged(Output(out, overwrite, inputs, resume), "file", companions=Map.companions(out))
        )
        synthetic = opened.facts["store"]["synthetic"] or any(source.synthetic for source in stack.base.sources)
        drafted = Map(draft)
        products = {
            drafted.layer(name): replace(product, synthetic=synthetic, tags={MAP_TAG: opened.recipe.name})
            for name, product in layers.products().items()
        }
        job = (
            stamps([opened.path / "model.safetensors", *stack.source_paths]),
            (tuple(layers.grid.transform), layers.grid.whole),
            types,
            seed,
            as_list(negate),
        )
        with _threads_restored():
            side = _PATCH_BLOCK if isinstance(layers.answers, Slider) else _TILE_BLOCK
            write_cogs(products, layers, pool, side, Journal(draft, *job))
        write_areas(drafted)
        if polygons:
            from geoprep.results.outlines import write_polygons

            write_polygons(drafted)
        if report:
            from geoprep.reports.page import map_report

            map_report(drafted, None if layers.types else opened.path)
    return Map(out)


@contextlib.contextmanager
def _threads_restored() -> Iterator[None]:
    """Each task sets torch to one thread."""
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _layers(
    run: Run, stack: Stack, like: Any, stride: int | None, types: int | None, seed: int, pool: Workers
) -> Layers:
    model = run.model().to(choose_device())
    require_suitable(run, stack)
    grid = model_grid(run, stack.base.grid, like)
    aligned = stack.on(grid)
    if not isinstance(model, Classifier):
        if types or (stride or 1) > 1:
            raise GeoprepError(f"{run.path} is a segmentation run; --types and --stride are for patch models.")
        return Layers(Blender(model, aligned, grid), aligned)
    if stride is None and not runs_densely(model):
        stride = _DEFAULT_STRIDE
        log.info("This encoder cannot run densely, so each map cell is %d cells wide; see --stride.", stride)
    slider = Slider(model, stack, grid, stride or 1)
    if model.classes and not types:
        return Layers(slider, aligned)
    from geoprep_models.inference.terrain_types import TerrainTypes  # scikit-learn is slow to load

    return Layers(slider, aligned, TerrainTypes.found(slider, types or _DEFAULT_TYPES, seed, pool))
