"""`geoprep patches`: raster patches at survey positions and at random places, written to a store."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from geoprep.context import CONTEXT, context_names
from geoprep.labels.legend import UNLABELLED
from geoprep.labels.values import Values
from geoprep.raster.options import RASTERS_DOC, Rasters, ReadsLayers
from geoprep.raster.pyramid import contexts_at
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, listing, require_range
from geoprep.runtime.options import Input, Resumable, Scalable, Seeded, command
from geoprep.runtime.sizes import Size
from geoprep.runtime.workers import Workers
from geoprep.samples.destination import Destination
from geoprep.samples.header import raster_header
from geoprep.samples.patches import REASONS, Cutter, Verdict, map_places
from geoprep.store.reader import Store
from geoprep.store.schema import TEXT, Dropped, Header, PatchShape
from geoprep.store.writer import StoreWriter

if TYPE_CHECKING:
    from geoprep.survey.points import Points
    from geoprep.survey.targets import Targets

MOST_PATCH_CELLS = 4096  # size times scale
MOST_SAMPLES = 100_000_000
_TARGET_OPTIONS: tuple[Literal["label", "value", "cover"], ...] = ("label", "value", "cover")
_NEEDED_BY = {
    "points": ("x", "y", "crs", "id", "label", "value", "cover", "group", "labels", "photos", "classes"),
    "photos": ("photo_size", "time_offset"),
}


@dataclass(frozen=True, kw_only=True)
class PatchOptions(Resumable, ReadsLayers, Seeded, Scalable):
    rasters: Input[Rasters] = field(kw_only=False, doc=RASTERS_DOC)
    points: Input[Any] = field(
        default=None, kw_only=False, doc="Tables or (Geo)DataFrames of positions. `FILE:NAME` picks a sheet or layer."
    )
    x: str | None = field(default=None, doc="The column of eastings or longitudes, if its name is not a usual one.")
    y: str | None = field(default=None, doc="The column of northings or latitudes, likewise.")
    crs: Any = field(
        default=None, doc="The points' CRS. By default WGS 84 for longitude and latitude, else the raster's."
    )
    id: str | Sequence[str] | None = field(
        default=None, doc="A column of unique names; else the image name or row number."
    )
    label: str | Sequence[str] | None = field(
        default=None,
        doc="A column of classes, or several columns of cover of which the largest wins. `*` matches any text. "
        "Each table uses those that it has.",
    )
    value: str | Sequence[str] | None = field(default=None, doc="Columns of numbers to learn, in place of classes.")
    cover: str | Sequence[str] | None = field(
        default=None,
        doc="Columns of percentages or counts, or one column with the class of each annotated point, to learn as "
        "shares that sum to 1.",
    )
    group: str | None = field(default=None, doc="A column naming each sample's dive or transect.")
    labels: Input[Any] = field(default=None, doc="Tables of labels, joined to the positions by image name.")
    photos: Input[PathLike | Sequence[PathLike]] = field(
        default=(), doc="Folders of photos, matched by name; or by time, if the table names no images."
    )
    photo_size: int = field(default=100, doc="The side of the square that each photo is resized to.")
    time_offset: float = field(default=0, doc="Seconds to add to the photos' times, to match the table's clock.")
    classes: Input[PathLike | None] = field(default=None, doc="A class map: a preset or a CSV.")
    random: int = field(default=0, doc="How many unlabelled samples to add at random valid places.")
    size: int | Sequence[int] = field(default=(16, 32), doc="Patch widths in cells.")
    scale: int | Sequence[int] = field(default=(), doc="Adds each size again with cells this many times as wide.")
    context: bool | None = field(
        default=None,
        doc="Also store the terrain out to about 100 cells round each sample, and its place. By default that is done "
        "if the points have labels or values.",
    )
    min_valid: float = field(default=0.5, doc="The share of cells that must have data in each unscaled patch.")
    append: bool = field(default=False, doc="Add to the store at `out`. Its samples and its split stay as they are.")


@command(PatchOptions)
def patches(options: PatchOptions) -> Store | Size:
    """Cut north-up patches centred on points and write them to a store.

    Returns:
        The store.

    Examples:
        >>> store = geoprep.patches("bathy.tif", "dive.csv", label="habitat", size=16, out="dives.zarr")
        >>> store["patch_16"].shape[1:]
        (1, 16, 16)
    """
    shapes = _shapes(as_list(options.size), as_list(options.scale))
    require_range("--min-valid", options.min_valid, 0, 1)
    require_range("--random", options.random, 0, MOST_SAMPLES)
    require_range("--photo-size", options.photo_size, 1, MOST_PATCH_CELLS)
    tables, folders = as_list(options.points), as_list(options.photos)
    if not tables and not options.random:
        raise GeoprepError("Give --points TABLE. Without labels or photos, --random N is enough.")
    _refuse_unused(options)
    destination = Destination(options, options.append)
    if not options.dry_run:
        destination.check()
    with contextlib.ExitStack() as opened:
        stack = opened.enter_context(options.open_stack(options.rasters))
        cutter, grid = Cutter(stack, shapes, options.min_valid), stack.base.grid
        survey, dropped = _read_survey(options) if tables else (None, Dropped.named())
        count = options.random + (len(survey) if survey else 0)
        patch_bytes = 4 * len(stack.band_names) * sum(shape.size**2 for shape in shapes)
        photo_bytes = 3 * options.photo_size**2 if folders else 0
        planned = Size(count, "samples at most", count * (patch_bytes + photo_bytes))
        if options.dry_run:
            return planned
        pool = opened.enter_context(Workers(options.workers, options.scheduler))
        places = survey.positions.on(grid, stack.base.name) if survey else ()
        photo_files = survey.photos.tolist() if survey and folders else []
        files = [*stack.source_paths, *filter(None, photo_files)]
        writer = opened.enter_context(destination.writer(planned, pool, files, *places, photo_files))
        columns = _candidates(cutter, survey, places, options.random, options.seed, pool)
        order, verdicts = _cut_all(cutter, columns, writer)
        if survey and not (verdicts[: len(survey)] == Verdict.KEPT).any():
            from geoprep.samples.misses import nothing_kept

            raise nothing_kept(survey.positions, verdicts[: len(survey)], stack.base)
        if grid.crs is None and survey and survey.positions.crs:
            grid = replace(grid, crs=survey.positions.crs)  # the points showed that the raster is in degrees
        header = raster_header("patches", stack, grid, columns["y"][order], options)
        notes = survey.positions.notes(grid) if survey else []
        header = replace(header, footprint=max(shape.span for shape in shapes), notes=[*notes, *header.notes])
        lost = np.flatnonzero(verdicts)
        dropped += Dropped(
            columns["id"][lost], columns["x"][lost], columns["y"][lost], np.array(REASONS, TEXT)[verdicts[lost]]
        )
        columns = {name: values[order] for name, values in columns.items()}
        if survey:
            header = _with_targets(header, columns, survey.labels)
        if _wants_context(options, header):
            columns[CONTEXT] = contexts_at(stack, columns["x"], columns["y"], pool)
            header = replace(header, context=context_names(stack.bands), map_places=map_places(stack, columns, pool))
        if survey and folders:
            files = np.append(survey.photos, np.array(None))[columns["row"]].tolist()  # random places have row -1
            columns["has_photo"], corrupt = _store_photos(files, options, header, writer, pool)
            lacking = (~columns["has_photo"] & (columns["row"] >= 0)).sum()
            header.notes.append(f"{columns['has_photo'].sum():,} samples have a photo; {lacking:,} rows have none.")
            dropped += corrupt
        writer.finish(header, columns, dropped)
    return Store(options.out)


def _with_targets(header: Header, columns: dict[str, np.ndarray], targets: Targets) -> Header:
    """Fills in `columns`, and returns the header that names them."""
    rows = columns["row"]
    header = replace(header, notes=[*header.notes, *targets.take(rows[rows >= 0]).notes])
    if not isinstance(targets, Values):
        columns["label"] = np.append(targets.codes, np.int16(UNLABELLED))[rows]
        return replace(header, classes=targets.legend)
    columns["values"] = targets.take(rows).stored()
    known = np.isfinite(columns["values"]).any(axis=0)
    if unknown := [name for name, found in zip(targets.names, known, strict=True) if not found]:
        raise GeoprepError(f"No row on the raster has a number for {listing(unknown)}. Check the column and positions.")
    return replace(header, values=list(targets.names), shares=targets.shares)


def _wants_context(options: PatchOptions, header: Header) -> bool:
    if not options.append:
        return bool(header.classes or header.values) if options.context is None else options.context
    has_context = CONTEXT in Store(options.out)
    if options.context not in (None, has_context):
        raise GeoprepError(f"Appended samples have a context only if {options.out} has. Leave out --context.")
    return has_context


def _refuse_unused(options: PatchOptions) -> None:
    if len(targets := [f"--{kind}" for kind in _TARGET_OPTIONS if as_list(getattr(options, kind))]) > 1:
        raise GeoprepError(f"A store has one kind of target. Give only one of {listing(targets)}, and make two stores.")
    if options.classes and as_list(options.value):
        raise GeoprepError("--classes has no use with --value, which takes numbers. Leave it out.")
    for needed, dependents in _NEEDED_BY.items():
        for name in dependents:
            given = as_list(getattr(options, name))
            changed = given and not (isinstance(given[0], int | float) and given[0] == getattr(PatchOptions, name))
            if changed and not as_list(getattr(options, needed)):
                raise GeoprepError(f"--{name.replace('_', '-')} has no use without --{needed}. Give both or neither.")


def _read_survey(options: PatchOptions) -> tuple[Points, Dropped]:
    """The samples, and the labels and photos that found none."""
    import pyarrow

    from geoprep.survey.columns import Columns  # pandas is slow to load
    from geoprep.survey.joining import read_survey

    kind = next((kind for kind in _TARGET_OPTIONS if as_list(getattr(options, kind))), _TARGET_OPTIONS[0])
    wanted = as_list(getattr(options, kind))
    columns = Columns(options.x, options.y, options.crs, as_list(options.id), wanted, options.group, kind)
    labels, photos = as_list(options.labels), as_list(options.photos)
    survey = read_survey(as_list(options.points), columns, options.classes, labels, photos, options.time_offset)
    pyarrow.default_memory_pool().release_unused()  # it would keep the tables' text for the rest of the job
    return survey.points, survey.unmatched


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
    """The store's columns for every survey row and then every random place, as yet without targets."""
    base = cutter.stack.base
    parts = []
    if survey:
        x, y = places
        parts.append((survey.ids, x, y, np.full(len(x), UNLABELLED, np.int16), survey.groups, np.arange(len(survey))))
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


def _store_photos(
    files: list[Path | None], options: PatchOptions, header: Header, writer: StoreWriter, pool: Workers
) -> tuple[np.ndarray, Dropped]:
    """Returns which samples got a photo, and the files that were corrupt. `header` gains the scale of deep photos."""
    from geoprep.imagery.decoding import CORRUPT, store_photos
    from geoprep.imagery.files import measure_levels

    earlier = Store(options.out).header.options.get("pixel_range") if options.append else None
    levels = measure_levels([file.absolute() for file in files if file], pool, earlier)
    header.notes.extend(levels.notes)
    header.options.update(levels.provenance)
    stored = store_photos(files, options.photo_size, writer, levels)
    return stored, Dropped.named(
        [str(file) for file, fine in zip(files, stored, strict=True) if file and not fine], CORRUPT
    )
