"""`geoprep assess`: a map's accuracy and areas, from independent points."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.assessment import findings
from geoprep.assessment.census import Census, open_census
from geoprep.assessment.estimators import Blocks, Estimator
from geoprep.assessment.reference import STRATUM, RecordedStrata, matched, stratified
from geoprep.assessment.zones import Zone, read_zones, surveyed
from geoprep.labels.legend import name_key
from geoprep.labels.values import Values
from geoprep.raster.crs import crs_name
from geoprep.raster.grid import describe_bounds
from geoprep.raster.options import Rasters, ReadsRasters
from geoprep.raster.settling.settle import Purpose
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError, listing, require_choice
from geoprep.runtime.options import Input, MayWrite, Threaded, command
from geoprep.runtime.staging import check_output, staged
from geoprep.runtime.workers import Workers
from geoprep.splits.layout import Layout
from geoprep.survey.columns import Columns
from geoprep.survey.joining import read_survey
from geoprep.survey.points import Points

_NEAR = 16  # cells; the narrowest blocks are twice this


@dataclass(frozen=True, kw_only=True)
class AssessOptions(MayWrite, ReadsRasters, Threaded):
    map: Input[Rasters] = field(kw_only=False, doc="Any raster of classes or values.")
    points: Input[Any] = field(kw_only=False, doc="Tables or (Geo)DataFrames of places where the truth is known.")
    label: str | Sequence[str] | None = field(default=None, doc="The column of true classes, or of true values.")
    value: str | Sequence[str] | None = field(default=None, doc="Columns of true values, matched to bands by name.")
    cover: str | Sequence[str] | None = field(default=None, doc="Columns of cover, for a map of shares from 0 to 1.")
    classes: Input[PathLike | None] = field(default=None, doc="A class map from the points' classes to the map's.")
    design: str | None = field(
        default=None,
        doc='How points that are not from `sample` were drawn: "stratified" at random within the map\'s classes, or '
        'at "random". Without it they are taken as no probability sample.',
    )
    zones: Input[Any] = field(default=None, doc="Polygons, each of which is also assessed alone.")
    zone_name: str | None = field(default=None, doc="Their column of names, if that is not evident.")
    x: str | None = field(default=None, doc="The column of eastings or longitudes, if its name is not a usual one.")
    y: str | None = field(default=None, doc="The column of northings or latitudes, likewise.")
    crs: Any = field(default=None, doc="The points' CRS. By default WGS 84 for degrees, else the map's.")

    def __post_init__(self) -> None:
        require_choice("--design", self.design or "random", ("stratified", "random"))
        require_choice("The ending of -o", Path(self.out or "a.html").suffix.lower(), (".html", ".htm"))
        if sum(bool(as_list(columns)) for columns in (self.label, self.value, self.cover)) != 1:
            raise GeoprepError("Name the points' column of truth with one of --label, --value and --cover.")
        if self.zone_name and self.zones is None:
            raise GeoprepError("--zone-name has no use without --zones. Give both or neither.")


@command(AssessOptions)
def assess(options: AssessOptions) -> dict[str, Any]:
    """Compare a map with points; `out` is a web page. Only a probability sample gives areas.

    Returns:
        `accuracy`, and under `classes` each one's `mapped_ha`, `area_ha`, `users` and `producers`; or under `values`
        each one's `bias`, `rmse`, `r2` and `mean`. Estimates have a 95% `low` and `high`. `zones` repeats them.

    Examples:
        >>> geoprep.assess("truth.tif", "dive.csv", label="habitat")["accuracy"]["estimate"] > 0.9
        True
    """
    if options.output:
        check_output(options.output, "file")
    raster = options.settled(
        options.map, Purpose(dem=False, classes=None if options.label else False, needs_unit=False)
    )
    classes = bool(options.label) and raster.bands[0].kind == "category"
    columns = Columns(options.x, options.y, options.crs, (), as_list(options.label or options.value or options.cover))
    columns = replace(columns, kind="label" if classes else "cover" if options.cover else "value")
    recorded = RecordedStrata.of(as_list(options.points), columns)
    if recorded and options.design == "random":
        raise GeoprepError("These points are from geoprep sample, which is stratified. Leave out --design.")
    columns = replace(columns, group=STRATUM if recorded else None)
    points = read_survey(as_list(options.points), columns, options.classes, [], [], 0).points
    with open_census(raster, classes) as census, Workers(options.workers) as pool:
        assessment, places = _assessed(census, points, recorded, options, pool)
        if options.output:
            from geoprep.reports.assessment_page import write_assessment  # matplotlib is slow to load

            with staged(options.output.reading(source.location for source in raster.sources), "file") as draft:
                write_assessment(draft, assessment, census, places, options.provenance | {"out": str(options.out)})
    return assessment


def _assessed(
    census: Census, points: Points, recorded: RecordedStrata | None, options: AssessOptions, pool: Workers
) -> tuple[dict[str, Any], np.ndarray]:
    """With the places of the points that were used."""
    grid, targets = census.grid, points.labels
    x, y = points.positions.on(grid, census.name)
    outlines = {} if options.zones is None else read_zones(options.zones, options.zone_name, grid)
    zones, on_grid, found = surveyed(census, list(outlines.values()), x, y, pool)
    answered = np.isfinite(targets.amounts).any(axis=1) if isinstance(targets, Values) else targets.codes >= 0
    used = answered & np.isfinite(found[:, 0])
    if not used.any():
        raise GeoprepError(
            f"No labelled point of {points.positions.table} ({describe_bounds(points.positions.bounds)}) lies on a "
            f"mapped cell of {census.name} ({describe_bounds(grid.bounds)}, {crs_name(grid.crs)}), so they do not "
            "overlap. Check --crs, --x and --y."
        )
    # A point of a sample that is blank on this map still counts in its stratum, as ground that is not mapped.
    counted = answered if recorded else used
    estimator = _estimator(
        census, zones[0], recorded, options.design, points.groups[counted], found[counted, 0], x[counted], y[counted]
    )
    designed = bool(recorded or options.design)
    if isinstance(targets, Values):
        bands = _bands_of(targets.names, census)
        truth = targets.stored()[counted][:, [targets.names.index(name) for name in bands]]
        figures = functools.partial(findings.of_values, bands=bands, mapped=found[counted], truth=truth)
    else:
        codes = sorted({*zones[0].cells, *(code for source in census.raster.sources for code in source.names)})
        drawn = np.array([code in zones[0].cells for code in codes])
        names, truth = matched(
            targets.take(np.flatnonzero(used)), census.legend(codes), drawn, bool(options.classes), census.name
        )
        every_truth = np.zeros(len(used), int)
        every_truth[used] = truth
        mapped = np.searchsorted(codes, np.nan_to_num(found[counted, 0]))
        figures = functools.partial(
            findings.of_classes, names=names, codes=codes, mapped=mapped, truth=every_truth[counted]
        )
    whole, *parts = (figures(estimator, designed, zone, (zone.points & used)[counted]) for zone in zones)
    assessment = {
        "type": "assessment",
        "map": census.name,
        "design": "stratified" if recorded else options.design,
        **whole,
        "unlabelled": int(np.sum(~answered)),
        "off_the_map": int(np.sum(answered & ~on_grid)),
        "on_blank_cells": int(np.sum(answered & on_grid & ~used)),
        "notes": [*points.positions.notes(grid)[1:], *targets.notes],
        "synthetic": census.raster.sources[0].synthetic,
        "zones": dict(zip(outlines, parts, strict=True)),
    }
    if recorded and whole["mapped_ha"] > 1.01 * recorded.whole + 0.01:
        raise GeoprepError(
            f"The points were drawn from {recorded.whole:,.1f} ha, and cannot speak for the {whole['mapped_ha']:,.1f} "
            f"ha of {census.name}. Assess the map that was sampled, or clip this one to it."
        )
    return assessment, np.column_stack([x, y])[used]


def _estimator(
    census: Census,
    whole: Zone,
    recorded: RecordedStrata | None,
    design: str | None,
    strata: np.ndarray,
    found: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
) -> Estimator:
    cell = np.array(census.grid.cell_metres)
    places = np.column_stack(census.grid.to_cells(x, y)) * cell
    if recorded:
        return replace(recorded.design(strata), places=None if design else places)
    if design == "random":
        return stratified(np.zeros(len(x), int), ["the map"], np.ones(1), np.array([2]))
    if design == "stratified":
        if census.holds_values:
            raise GeoprepError(f"--design stratified is by a map's classes, and {census.name} holds values.")
        codes = sorted(whole.cells)
        hectares, cells = (np.array([sizes[code] for code in codes]) for sizes in (whole.hectares, whole.cells))
        return stratified(np.searchsorted(codes, found), list(census.legend(codes).names), hectares, cells)
    layout = Layout(places, _NEAR * cell, np.ones(len(x), bool))
    return Blocks(layout.blocks(layout.block_size(min(40, max(len(x) // 3, 2)))))


def _bands_of(names: Sequence[str], census: Census) -> dict[str, int]:
    """Each column's band. A lone column goes with a lone band, whatever their names."""
    bands = [band.name for band in census.raster.bands]
    if len(names) == len(bands) == 1:
        return {names[0]: 0}
    places = {name_key(band): place for place, band in enumerate(bands)}
    if not (found := {name: places[name_key(name)] for name in names if name_key(name) in places}):
        raise GeoprepError(
            f"The columns {listing(names)} match no band of {census.name}: {listing(bands)}. Pick one with FILE:BAND."
        )
    return found
