"""Whether the pieces of a mosaic hold one quantity: the same bands, the same values where they overlap, one sign."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np

from geoprep.labels.legend import name_key
from geoprep.raster.grid import Window, coarsening
from geoprep.raster.mosaic import window_around
from geoprep.raster.reading.glimpses import Glimpse, glimpses, known_values
from geoprep.raster.reading.handles import Handles
from geoprep.raster.reading.lattice import page_shape
from geoprep.raster.reading.source import Source
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.workers import Workers

_POINTS = 2000


def require_same_bands(sources: list[Source]) -> None:
    """By the headers alone."""
    first, classes = sources[0], dict(sources[0].names)
    for source in sources[1:]:
        mine, theirs = first.band_names, source.band_names
        kinds = [[band.kind for band in each.bands if not band.assumed] for each in (first, source)]
        other_kinds = len(kinds[0]) == len(kinds[1]) and kinds[0] != kinds[1]
        if len(mine) != len(theirs) or (mine != theirs and sorted(mine) == sorted(theirs)) or other_kinds:
            described = [listing(b.name if b.assumed else b for b in each.bands) for each in (first, source)]
            raise GeoprepError(
                f"{first.name} has {len(mine)} band(s), {described[0]}, and {source.name} has {len(theirs)}, "
                f"{described[1]}. The pieces of a mosaic must have the same bands; further ones come from "
                "--layer NAME=RASTER."
            )
        for code, name in source.names.items():
            if name_key(classes.setdefault(code, name)) != name_key(name):
                raise GeoprepError(
                    f"Code {code} is {name} in {source.name} and {classes[code]} in an earlier piece. Give each "
                    "piece the same codes with geoprep align --classes."
                )


def require_agreement(sources: list[Source], heights: int | None) -> None:
    """Refuse pieces that cover one ground with other values, or whose heights have opposite signs."""
    if len(sources) < 2:
        return
    boxes = np.array([source.grid.bounds_in(sources[0].grid.crs) for source in sources])
    with Workers() as pool:
        list(pool.map(functools.partial(_compare, heights=heights), _stacked_pairs(sources, boxes)))
        if heights is not None and not all(source.bands[heights].sign for source in sources):
            _require_one_sign([source.only([heights]) for source in sources], boxes, pool)


def _stacked_pairs(sources: list[Source], boxes: np.ndarray) -> Iterator[tuple[Source, Source, bool]]:
    """Each source with the earlier one that shares most ground with it, and whether they have one outline."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    for index in range(1, len(sources)):
        sides = np.minimum(boxes[:index, 2:], boxes[index, 2:]) - np.maximum(boxes[:index, :2], boxes[index, :2])
        shared = sides.clip(min=0).prod(axis=1)
        of_both = shared / (areas[:index] + areas[index] - shared)
        best = int(of_both.argmax())
        if shared[best] >= 0.5 * min(areas[best], areas[index]):
            yield sources[best], sources[index], bool(of_both[best] > 0.9)


def _compare(pair: tuple[Source, Source, bool], heights: int | None) -> None:
    first, second, one_outline = pair
    fine, coarse = (first, second) if coarsening(first.grid, second.grid) >= 1 else (second, first)
    shared = window_around(coarse.grid, fine.grid).overlap(fine.grid.whole)
    seen = glimpses([fine], 3, shared) if shared else []
    if not seen:
        return
    values = np.concatenate([_paired(glimpse, coarse) for glimpse in seen], axis=-1)
    for place, band in enumerate(first.bands):
        mine, theirs = values[:, place, ~np.isnan(values[:, place]).any(axis=0)][:: 1 if fine is first else -1]
        if not len(mine) or not _differ(mine, theirs, band.kind == "category", one_outline):
            continue
        found = f"{first.name} and {second.name} cover the same ground and disagree"
        medians = f"their medians there are {np.median(mine):.5g} and {np.median(theirs):.5g}"
        if place == heights and not _differ(mine, -theirs, False, one_outline):
            above = first if np.median(mine) > 0 else second
            raise GeoprepError(f"{found}: they have opposite signs ({medians}). Flip one with --negate {above.name}.")
        raise GeoprepError(
            f"{found} ({medians}), so they are not pieces of one mosaic. Give only the one that you mean; patches, "
            "tiles and predict take the other as a further band with --layer NAME=RASTER. To let one fill the "
            "other's gaps all the same, join them with gdalbuildvrt."
        )


def _differ(mine: np.ndarray, theirs: np.ndarray, classes: bool, one_outline: bool) -> bool:
    """Surveys of one seabed differ by a tide, and a regional grid misses a survey's detail. Those pass."""
    if classes:
        return bool(np.mean(mine != theirs) > (0.5 if one_outline else 0.9))
    difference, spread = np.percentile(np.abs(mine - theirs), 75), max(mine.std(), theirs.std())
    level = max(np.abs(mine).mean(), np.abs(theirs).mean())
    return bool(difference > (max(0.25 * spread, 0.05 * level) if one_outline else max(2 * spread, 0.5 * level)))


def _paired(glimpse: Glimpse, other: Source, shift: tuple[int, int] = (0, 0)) -> np.ndarray:
    """As (2, band, point): some values of a page, and the other source's at those cells or `shift` cells away."""
    row, column = np.nonzero(~np.isnan(glimpse.values).all(axis=0))
    row, column = (index[:: len(index) // _POINTS + 1] for index in (row, column))
    grid, window = glimpse.source.grid, glimpse.window
    places = grid.to_world(window.left + column + shift[1] + 0.5, window.top + row + shift[0] + 0.5)
    across, down = other.grid.cells_of(*places, grid.crs)
    inside = (across >= 0) & (across < other.grid.width) & (down >= 0) & (down < other.grid.height)
    if not inside.any():
        return np.empty((2, len(glimpse.values), 0), np.float32)
    across, down = across[inside].astype(int), down[inside].astype(int)
    around = Window(int(down.min()), int(across.min()), int(np.ptp(down)) + 1, int(np.ptp(across)) + 1)
    with contextlib.closing(Handles()) as handles:
        theirs = Glimpse.of(other, around, handles).values[:, down - around.top, across - around.left]
    return np.stack([glimpse.values[:, row[inside], column[inside]], theirs])


def _require_one_sign(sources: list[Source], boxes: np.ndarray, pool: Workers) -> None:
    """Pieces on opposite sides of zero are judged where they meet; failing that, by whether any nears zero."""
    sides = np.array(list(pool.map(_side, sources)))
    if not ((sides > 0).any() and (sides < 0).any()):
        return
    reach, joined = 2 * max(sources[0].grid.res), False
    for index in np.flatnonzero(sides > 0):
        near = ((boxes[:, :2] < boxes[index, 2:] + reach) & (boxes[:, 2:] > boxes[index, :2] - reach)).all(axis=1)
        for other in np.flatnonzero(near & (sides < 0)):
            jump, flipped_jump, step = _seam(sources[index], sources[other])
            if jump > 10 * max(flipped_jump, step):
                raise _opposite_signs(sources[index], sources[other])
            joined |= jump <= 3 * step
    if joined:
        return
    ranges = dict(zip(sources, pool.map(_range, sources), strict=True))
    above = [source for source, (low, high) in ranges.items() if low > 0.01 * high > 0]
    below = [source for source, (low, high) in ranges.items() if high < 0.01 * low < 0]
    if above and below and len(above) + len(below) == sum(not np.isnan(low) for low, _ in ranges.values()):
        raise _opposite_signs(above[0], below[0])


def _side(source: Source) -> float:
    values = known_values(glimpses([source], 1))
    return float(np.sign(np.median(values))) if len(values) else 0


def _seam(first: Source, second: Source) -> tuple[float, float, float]:
    """The usual jump from one piece to the other, that jump with one flipped, and the usual step inside; or NaN."""
    strip = window_around(second.grid, first.grid).grown(4).overlap(first.grid.whole)
    for glimpse in glimpses([first], 1, strip) if strip else []:
        pairs = [_paired(glimpse, second, shift)[:, 0] for shift in ((0, 1), (0, -1), (1, 0), (-1, 0))]
        mine, theirs = (values := np.concatenate(pairs, axis=1))[:, ~np.isnan(values).any(axis=0)]
        steps = [np.abs(np.diff(glimpse.values[0], axis=axis)) for axis in (0, 1)]
        usual = [np.nanmean(step) for step in steps if not np.isnan(step).all()]
        if len(mine) and usual:
            return float(np.abs(mine - theirs).mean()), float(np.abs(mine + theirs).mean()), float(max(usual))
    return np.nan, np.nan, np.nan


def _range(source: Source) -> tuple[float, float]:
    low = high = np.nan
    with contextlib.closing(Handles()) as handles:
        for page in source.grid.whole.blocks(*page_shape(source)):
            values = Glimpse.of(source, page, handles).values
            low = np.fmin(low, np.fmin.reduce(values, axis=None))
            high = np.fmax(high, np.fmax.reduce(values, axis=None))
    return float(low), float(high)


def _opposite_signs(above: Source, below: Source) -> GeoprepError:
    spans = ["{} runs from {:.5g} to {:.5g}".format(source.name, *_range(source)) for source in (above, below)]
    return GeoprepError(
        f"{spans[0]} and {spans[1]}, so they may have opposite signs. If they are ground above and below sea level, "
        f"as in a polder, give --kind {above.band_names[0]}=elevation. If the first holds depths that are positive "
        f"down, give --negate {above.name}."
    )
