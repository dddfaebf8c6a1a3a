"""`geoprep patches`: raster patches at survey positions and at random places, written to a store."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoprep.labels.legend import UNLABELLED, Legend
from geoprep.raster.reading.source import RasterLike
from geoprep.raster.stack import open_stack
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, require_range
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers
from geoprep.samples.destination import Destination
from geoprep.samples.header import raster_header
from geoprep.samples.patches import REASONS, Cutter, Verdict
from geoprep.store.reader import Store
from geoprep.store.schema import TEXT, Dropped, PatchShape
from geoprep.store.writer import StoreWriter

if TYPE_CHECKING:
    from geoprep.survey.points import Points

MOST_PATCH_CELLS = 4096  # size times scale
MOST_SAMPLES = 100_000_000


def patches(
    rasters: RasterLike | Sequence[RasterLike],
    points: Any = None,
    *,
    out: PathLike,
    x: str | None = None,
    y: str | None = None,
    crs: Any = None,
    id: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    group: str | None = None,
    labels: Any = None,
    photos: PathLike | Sequence[PathLike] = (),
    photo_size: int = 100,
    time_offset: float = 0,
    classes: PathLike | None = None,
    random: int = 0,
    size: int | Sequence[int] = (16, 32),
    scale: int | Sequence[int] = (),
    min_valid: float = 0.5,
    layer: Mapping[str, RasterLike] | None = None,
    negate: PathLike | Sequence[PathLike] = (),
    raster_crs: Any = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: Any = None,
    append: bool = False,
    resume: bool = False,
    dry_run: bool = False,
    overwrite: bool = False,
) -> Store | Size:
    """Cut north-up patches centred on points and write them to a store.

    Args:
        rasters: Files, folders or DataArrays, read as one mosaic. The first sets the CRS and the cell size.
        points: Tables or (Geo)DataFrames of positions.
        out: The store to write.
        x: The column of eastings or longitudes, if its name is not a usual one. Likewise `y`.
        crs: The points' CRS. Columns named longitude and latitude are WGS 84; others are in the raster's CRS.
        id: A column of unique names. By default the image name, else the row's number from 0.
        label: A column of classes, or several columns of cover of which the largest wins. `*` matches any text.
        group: A column naming each sample's dive or transect.
        labels: Tables of labels, joined to the positions by image name.
        photos: Folders of photos, matched by name; or by time, if the table names no images.
        photo_size: The side of the square that each photo is resized to.
        time_offset: Seconds to add to the photos' times, to bring them onto the table's clock.
        classes: A class map: a preset or a CSV.
        random: How many unlabelled samples to add at random valid places.
        size: Patch widths in cells.
        scale: Adds each size again with cells this many times as wide.
        min_valid: The share of cells that must have data in each unscaled patch.
        layer: Further rasters on any grid, by band name.
        negate: Those of `rasters` whose sign must be flipped.
        raster_crs: Replaces the rasters' CRS; "local" removes it.
        append: Add to the store at `out`. Its samples and its split stay as they are.
    """
    shapes = _shapes(as_list(size), as_list(scale))
    require_range("--min-valid", min_valid, 0, 1)
    require_range("--random", random, 0, MOST_SAMPLES)
    require_range("--photo-size", photo_size, 1, MOST_PATCH_CELLS)
    tables, label_tables, folders = as_list(points), as_list(labels), as_list(photos)
    if not tables and (not random or label_tables or folders):
        raise GeoprepError("Give --points TABLE. Without labels or photos, --random N is enough.")
    inputs = [*as_list(rasters), *(layer or {}).values(), *tables, *label_tables, *folders, classes]
    destination = Destination(out, inputs, overwrite, resume, append)
    if not dry_run:
        destination.check()
    with contextlib.ExitStack() as opened:
        stack = opened.enter_context(open_stack(rasters, layer, raster_crs, as_list(negate)))
        cutter, grid = Cutter(stack, shapes, min_valid), stack.base.grid
        survey, dropped = None, Dropped.named()
        if tables:
            from geoprep.survey.joining import read_survey  # pandas is slow to load
            from geoprep.survey.points import Columns

            choices = Columns(x, y, crs, as_list(id), as_list(label), group)
            joined = read_survey(tables, choices, classes, label_tables, folders, time_offset)
            survey, dropped = joined.points, joined.unmatched
        count = random + (len(survey) if survey else 0)
        patch_bytes = 4 * len(stack.band_names) * sum(shape.size**2 for shape in shapes)
        photo_bytes = 3 * photo_size**2 if folders else 0
        planned = Size(count, "samples at most", count * (patch_bytes + photo_bytes))
        if dry_run:
            return planned
        pool = opened.enter_context(Workers(workers, scheduler))
        places = survey.positions.on(grid, stack.base.name) if survey else ()
        job = (
            *places,
            shapes,
            min_valid,
            random,
            seed,
            negate,
            raster_crs,
            photo_size,
            survey and folders and survey.photos.tolist(),
        )
        writer = opened.enter_context(destination.writer(planned, pool, stack.source_paths, *job))
        columns = _candidates(cutter, survey, places, random, seed, pool)
        order, verdicts = _cut_all(cutter, columns, writer)
        if survey and not (verdicts[: len(survey)] == Verdict.KEPT).any():
            from geoprep.samples.misses import nothing_kept

            raise nothing_kept(survey.positions, verdicts[: len(survey)], stack.base)
        if grid.crs is None and survey and survey.positions.crs:
            grid = replace(grid, crs=survey.positions.crs)  # the points showed that the raster is in degrees
        header = raster_header(
            "patches", stack, grid, columns["y"][order], points=points, x=x, y=y, crs=crs, id=id, label=label,
            group=group, classes=classes, random=random, size=size, scale=scale, min_valid=min_valid, layer=layer,
            negate=negate, raster_crs=raster_crs, seed=seed, labels=labels, photos=photos, time_offset=time_offset,
        )  # fmt: skip
        header = replace(
            header,
            footprint=max(shape.span for shape in shapes),
            classes=survey.labels.legend if survey else Legend(),
            notes=[f"Positions are {survey.positions.summary}."] if survey else [],
        )
        lost = np.flatnonzero(verdicts)
        dropped += Dropped(
            columns["id"][lost], columns["x"][lost], columns["y"][lost], np.array(REASONS, TEXT)[verdicts[lost]]
        )
        columns = {name: values[order] for name, values in columns.items()}
        if survey and folders:
            files = np.append(survey.photos, np.array(None))[columns["row"]].tolist()  # random places have row -1
            columns["has_photo"], corrupt = _store_photos(files, photo_size, writer)
            lacking = (~columns["has_photo"] & (columns["row"] >= 0)).sum()
            header.notes.append(f"{columns['has_photo'].sum():,} samples have a photo; {lacking:,} rows have none.")
            dropped += corrupt
        writer.finish(header, columns, dropped)
    return Store(out)


def _shapes(sizes: list[int], scales: list[int]) -> list[PatchShape]:
    shapes = sorted({PatchShape(int(size), int(scale)) for size in sizes for scale in (1, *scales)})
    if not shapes:
        raise GeoprepError("Give at least one --size.")
    for shape in shapes:
        require_range("--size", shape.size, 1, MOST_PATCH_CELLS)
        require_range("--scale", shape.scale, 1, MOST_PATCH_CELLS // shape.size)
    return shapes


def _candidates(
    cutter: Cutter, survey: Points | None, places: tuple[np.ndarray, ...], random: int, seed: int, pool: Workers
) -> dict[str, np.ndarray]:
    """The store's columns for every survey row and then every random place."""
    base = cutter.stack.base
    parts = []
    if survey:
        x, y = places
        parts.append((survey.ids, x, y, survey.labels.codes, survey.groups, np.arange(len(survey))))
    if random:
        x, y = cutter.random_places(random, seed, pool)
        if len(x) < random:
            raise GeoprepError(
                f"{base.name} ({base.grid.width} x {base.grid.height} cells) has almost no place where a patch has "
                "enough data. Use a smaller --size or a lower --min-valid."
            )
        prefix = "random-"
        while survey and np.strings.startswith(survey.ids, prefix).any():
            prefix += "-"
        ids = np.strings.add(prefix, np.arange(random).astype(TEXT))
        parts.append((ids, x, y, np.full(random, UNLABELLED, np.int16), np.full(random, "", TEXT), np.full(random, -1)))
    names = ("id", "x", "y", "label", "group", "row")
    return {name: np.concatenate(pieces) for name, pieces in zip(names, zip(*parts, strict=True), strict=True)}


def _cut_all(cutter: Cutter, columns: dict[str, np.ndarray], writer: StoreWriter) -> tuple[np.ndarray, np.ndarray]:
    """Write the patches. Returns the candidates kept, in the store's order, and every candidate's verdict."""
    x, y = columns["x"], columns["y"]
    verdicts, tasks = np.full(len(x), Verdict.OUTSIDE, np.int8), cutter.tasks(x, y)
    points, found = writer.fill("Cutting patches", cutter.cut, tasks).T if tasks else np.empty((2, 0), int)
    verdicts[points] = found
    cutter.stack.base.reader.cache.clear()  # the columns need the room next
    empty = np.flatnonzero(verdicts == Verdict.NO_CENTRE)
    verdicts[empty[~cutter.stack.base.covers(x[empty], y[empty])]] = Verdict.OUTSIDE
    verdicts[np.isnan(x) | np.isnan(y)] = Verdict.NO_COORDINATES
    return points[found == Verdict.KEPT], verdicts


def _store_photos(files: list[Path | None], size: int, writer: StoreWriter) -> tuple[np.ndarray, Dropped]:
    """Returns which samples got a photo, and the files that were corrupt."""
    from geoprep.imagery.decoding import CORRUPT, store_photos

    stored = store_photos(files, size, writer)
    return stored, Dropped.named(
        [str(file) for file, fine in zip(files, stored, strict=True) if file and not fine], CORRUPT
    )
