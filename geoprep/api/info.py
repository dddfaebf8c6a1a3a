"""`geoprep info`: the facts about a raster, a table, a store or a run."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from geoprep.bands import Band
from geoprep.results.run import check_run, run_summary
from geoprep.runtime.arguments import display_name
from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.options import Input, Options, command
from geoprep.runtime.paths import is_url, reaching
from geoprep.runtime.staging import kind_of

_STATISTICS_CELLS = 1 << 24
_LISTED_VALUES = 30


@dataclass(frozen=True, kw_only=True)
class InfoOptions(Options):
    path: Input[Any] = field(kw_only=False, doc="A raster, a table, a store or a run; or a DataArray or DataFrame.")
    check: bool = field(default=False, doc="Read a store or a run against its checksums. Damage is an error.")
    kind: Any = field(default=(), doc="For a raster: what a band holds, as BAND=KIND.")
    nodata: Any = field(default=(), doc="For a raster: a value that means no data, or BAND=VALUE.")


@command(InfoOptions)
def info(options: InfoOptions) -> dict[str, Any]:
    """Describe a raster, a table, a store or a run.

    Returns:
        Facts that JSON can hold. The key `type` says which of the four it is.

    Examples:
        >>> geoprep.info("bathy.tif")["cell_metres"]
        [2.0, 2.0]
    """
    path, check = options.path, options.check
    if not isinstance(path, str | os.PathLike):
        return _raster(path, options) if hasattr(path, "dims") else _table(path)
    from geoprep.tables.suffixes import TABLE_SUFFIXES

    suffix = Path(display_name(path)).suffix.lower()
    with reaching(path):
        kind = None if suffix in (".tif", ".tiff", *TABLE_SUFFIXES) and is_url(path) else kind_of(path)
    if check and kind == "run":
        check_run(path)
        return run_summary(path) | {"checked": True}
    if check or kind == "store" or suffix == ".zarr":
        from geoprep.store import chunks
        from geoprep.store.reader import Store

        store = Store(path)
        damage = store.damage() if check else []
        if damage:
            remedy = chunks.REMEDY_FOR_COPIES if store.edited else chunks.REMEDY
            raise GeoprepError(f"{path} is damaged. {listing(damage, 20)}. {remedy}")
        return store.summary() | ({"fingerprint": store.fingerprint, "checked": True} if check else {})
    if kind == "run":
        return run_summary(path)
    return _table(path) if suffix in TABLE_SUFFIXES else _raster(path, options)


def _raster(raster: Any, options: InfoOptions) -> dict[str, Any]:
    from geoprep.raster.crs import crs_text
    from geoprep.raster.mosaic import open_mosaic
    from geoprep.raster.reading.lattice import page_shape
    from geoprep.raster.reading.opening import open_sources
    from geoprep.raster.settling.choices import Choices
    from geoprep.raster.settling.settle import Purpose, settle

    try:
        settled = settle(raster, {}, Choices(kind=options.kind, nodata=options.nodata), Purpose(dem=False))[0]
        sources, bands, doubt = settled.sources, settled.bands, {}
    except GeoprepError as error:  # the facts may help to answer it
        sources = open_sources(raster)
        bands, doubt = sources[0].bands, {"doubt": str(error)}
        if options.provenance.keys() & {"kind", "nodata"}:
            raise
    with open_mosaic(sources) as mosaic:
        first, grid = mosaic.sources[0], mosaic.grid
        pages = [(source, page) for source in mosaic.sources for page in source.grid.whole.blocks(*page_shape(source))]
        cells = len(first.band_names) * sum(page.height * page.width for _, page in pages)
        count = max(1, len(pages) * _STATISTICS_CELLS // cells)
        chosen = np.random.default_rng(0).permutation(len(pages))[:count]
        values = np.hstack([mosaic.reader.page(*pages[i]).reshape(len(first.band_names), -1) for i in chosen])
    single = first.grid if len(mosaic.sources) == 1 else grid
    return {
        "type": "raster",
        "path": mosaic.name,
        "width": single.width,
        "height": single.height,
        "crs": crs_text(grid.crs),
        "cell_size": list(single.res),
        "cell_metres": list(single.cell_metres) if grid.crs else None,
        "bounds": list(single.bounds),
        "rotated": not first.grid.north_up,
        "dtype": str(first.dtype),
        "nodata": first.nodata if first.nodata is None or np.isfinite(first.nodata) else str(first.nodata),
        "statistics_from": "all cells" if count >= len(pages) else f"{values.shape[1]:,} cells in random blocks",
        "bands": [_settled(band) | _statistics(cells) for band, cells in zip(bands, values, strict=True)],
        **doubt,
    }


def _settled(band: Band) -> dict[str, Any]:
    facts = {"name": band.name, "kind": "" if band.assumed else band.kind, "unit": band.unit, "positive": band.sign}
    return {key: value for key, value in (facts | {"nodata": list(band.nodata)}).items() if value}


def _statistics(values: np.ndarray) -> dict[str, float | None]:
    known = values[np.isfinite(values)]
    if not len(known):
        return {"valid": 0.0, "min": None, "mean": None, "max": None}
    extremes = {"min": float(known.min()), "mean": float(known.mean(dtype=float)), "max": float(known.max())}
    return {"valid": len(known) / len(values), **extremes}


def _table(source: Any) -> dict[str, Any]:
    from geoprep.raster.crs import crs_text
    from geoprep.survey.acfr import read_survey_table
    from geoprep.survey.coordinates import COORDINATE_COLUMNS, read_positions

    table = read_survey_table(source, expect=COORDINATE_COLUMNS)
    facts: dict[str, Any] = {"type": "table", "path": table.name, "rows": len(table), "columns": table.columns}
    try:
        positions = read_positions(table)
        facts |= {"positions": positions.summary, "crs": crs_text(positions.crs), "bounds": list(positions.bounds)}
    except GeoprepError as error:
        facts["positions"] = str(error)
    tallies = {column: table.frame[column].astype("string").str.strip().value_counts() for column in table.columns}
    facts["values"] = {
        column: {str(value): int(count) for value, count in tally.items()}
        for column, tally in tallies.items()
        if 1 < len(tally) <= min(_LISTED_VALUES, len(table) / 2) and tally.index.str.contains("[A-Za-z]").any()
    }
    return facts
