"""The points that a map is checked against: their classes or values, and the design that they were drawn by."""

import difflib
from dataclasses import dataclass
from typing import Any

import numpy as np

from geoprep.assessment.estimators import Stratified
from geoprep.labels.encoding import Labels
from geoprep.labels.legend import Legend, name_key
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.survey.columns import Columns, position_tables

STRATUM, STRATUM_HECTARES, STRATUM_CELLS, MAP_HECTARES = "stratum", "stratum_ha", "stratum_cells", "map_ha"


@dataclass(frozen=True)
class RecordedStrata:
    """As `geoprep sample` writes them."""

    sizes: dict[str, tuple[float, float]]  # hectares and cells
    whole: float

    @classmethod
    def of(cls, sources: list[Any], columns: Columns) -> RecordedStrata | None:
        tables = [table for source in sources for table in position_tables(source, columns, True)]
        needed = (STRATUM, STRATUM_HECTARES, STRATUM_CELLS, MAP_HECTARES)
        drawn = [table for table in tables if all(map(table.find, needed))]
        if not drawn:
            return None
        rows = {
            row
            for table in drawn
            for row in zip(
                table.text(table.column(STRATUM)).tolist(),
                *(table.numbers(table.column(name)).round(2) for name in needed[1:]),
                strict=True,
            )
        }
        sizes = {name: (hectares, cells) for name, hectares, cells, _ in rows}
        if len(drawn) < len(tables) or len(sizes) < len(rows) or not np.isfinite(list(sizes.values())).all():
            raise GeoprepError(
                f"The points of {listing(t.name for t in tables)} are not all from one sample. Assess each apart."
            )
        exact = {
            name: value
            for table in drawn
            for name, value in zip(
                table.text(table.column(STRATUM)).tolist(), table.numbers(table.column(STRATUM_HECTARES)), strict=True
            )
        }
        return cls({name: (exact[name], cells) for name, (_, cells) in sizes.items()}, next(iter(rows))[3])

    def design(self, strata: np.ndarray) -> Stratified:
        """`strata` are those of the points that have an answer."""
        hectares, cells = np.array(list(self.sizes.values())).T
        if hectares.sum() < 0.9999 * self.whole - 0.01:
            raise GeoprepError(
                f"The points' strata cover {hectares.sum():,.1f} of the {self.whole:,.1f} ha that were sampled: a "
                "stratum has fewer than two points. Restore the rows that were deleted."
            )
        numbers = {name: number for number, name in enumerate(self.sizes)}
        return stratified(np.array([numbers[name] for name in strata.tolist()]), list(self.sizes), hectares, cells)


def stratified(strata: np.ndarray, names: list[str], hectares: np.ndarray, cells: np.ndarray) -> Stratified:
    counts = np.bincount(strata, minlength=len(names))
    if thin := [
        f"{name} has {count}" for name, count, most in zip(names, counts, cells, strict=True) if count < min(2, most)
    ]:
        raise GeoprepError(
            f"A stratum with fewer than two points has no variance: {listing(thin)}. Check more points there, or merge "
            "it with another class (geoprep align --classes) and draw again."
        )
    return Stratified(strata, hectares)


def matched(
    labels: Labels, legend: Legend, mapped: np.ndarray, listed: bool, map_name: str
) -> tuple[list[str], np.ndarray]:
    """The map's classes and then any that only the points have, and each point's place among them.

    `mapped` says which of the map's classes have any cell. With `listed`, a class map vouches for the further ones.
    """
    known = {str(code): index for index, code in enumerate(legend.values)}
    known |= {name_key(name): index for index, name in enumerate(legend.names)}
    own = labels.legend.indices(labels.codes)
    used = [labels.legend.names[index] for index in np.unique(own[own >= 0])]
    further = [name for name in used if name_key(name) not in known]
    unseen = set(np.flatnonzero(mapped)) - {known.get(name_key(name)) for name in used}
    misspelt = any(difflib.get_close_matches(name_key(name), list(known), cutoff=0.75) for name in further)
    if len(further) == len(used) or (further and not listed and (unseen or misspelt)):
        raise GeoprepError(
            f"The points' classes {listing(further)} match none of {map_name}: {listing(legend.names)}. Rename, merge "
            "or ignore them with --classes, a CSV of source,target; it may also keep one that the map lacks."
        )
    known |= {name_key(name): index for index, name in enumerate(further, len(legend))}
    return [*legend.names, *further], np.array([*(known.get(name_key(name), -1) for name in labels.legend.names), -1])[
        own
    ]
