"""From the names and arrays that a user gives to sources."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from affine import Affine

from geoprep.raster.crs import parse_crs, vertical_axis
from geoprep.raster.grid import describe_bounds
from geoprep.raster.reading.declarations import with_vertical_axis
from geoprep.raster.reading.finding import raster_files
from geoprep.raster.reading.gdal_files import from_gdal
from geoprep.raster.reading.handles import gdal_settings
from geoprep.raster.reading.source import Source
from geoprep.runtime.arguments import as_list
from geoprep.runtime.errors import GeoprepError, listing, redacted
from geoprep.runtime.parts import split_part

_NETCDF_SUFFIXES = (".nc", ".nc4", ".cdf", ".grd")
_GDAL_VARIABLE = re.compile(r'netcdf:"?(?P<file>.+?)"?:/?(?P<part>[^:]+)', re.IGNORECASE)
_QUALITY_BANDS = ("uncertainty", "contributor", "nominal_elevation")


def open_sources(rasters: Any, crs: Any = None) -> list[Source]:
    """Describe files, folders, zip archives, patterns and DataArrays. `crs` replaces their own CRS."""
    sources = []
    for raster in as_list(rasters):
        if isinstance(raster, str | os.PathLike):
            name, part = _file_and_part(os.fspath(raster))
            with gdal_settings():  # else rasterio sets up GDAL anew for each file
                sources += [_from_file(path, part) for path in raster_files(name)]
        else:
            from geoprep.raster.reading.data_arrays import from_data_array  # xarray is slow to load

            sources.append(from_data_array(raster))
    if not sources:
        raise GeoprepError("No raster was given.")
    if crs is not None:
        sources = [_in_crs(source, crs) for source in sources]
    for source in sources:
        _check_degrees(source)
    return [_north_up(source) for source in sources]


def _file_and_part(name: str) -> tuple[str, str | None]:
    variable = _GDAL_VARIABLE.fullmatch(name)
    if variable and Path(variable["file"]).is_file():
        return variable["file"], variable["part"]
    return split_part(name)


def _from_file(path: str, part: str | None) -> Source:
    suffix = Path(path).suffix.lower() if Path(path).is_file() else ""
    if suffix in _NETCDF_SUFFIXES:
        from geoprep.raster.reading.netcdf import from_netcdf  # its library is slow to load

        if source := from_netcdf(path, part):
            return source
    try:
        source = from_gdal(path)
    except GeoprepError:
        if suffix != ".xyz":
            raise
        from geoprep.raster.reading.xyz import from_xyz  # pandas is slow to load

        source = from_xyz(path)
    return _picked_band(source, part) if part else _without_quality_bands(source)


def _picked_band(source: Source, part: str) -> Source:
    for place, name in enumerate(source.band_names):
        if part.casefold() in (name.casefold(), str(place + 1)):
            colors = source.colors if place == 0 else {}
            return replace(source.only([place]), name=redacted(f"{source.name}:{part}"), part=part, colors=colors)
    raise GeoprepError(f"{source.name} has no band {part!r}. Its bands are {listing(source.band_names)}.")


def _without_quality_bands(source: Source) -> Source:
    """A survey's uncertainty tells of the ship's tracks, and nothing of the seabed."""
    names = [name.lower() for name in source.band_names]
    if names[0] not in ("elevation", "depth"):
        return source
    return source.only([place for place, name in enumerate(names) if name not in _QUALITY_BANDS])


def _in_crs(source: Source, crs: Any) -> Source:
    source = replace(source, grid=replace(source.grid, crs=parse_crs(crs)))
    if not any(vertical_axis(crs)):
        return source
    return source.with_stored(0, band=with_vertical_axis(replace(source.bands[0], unit="", sign=""), crs))


def _north_up(source: Source) -> Source:
    t, grid = source.grid.transform, source.grid
    if t.b or t.d or t.e < 0:
        return source
    upright = Affine(t.a, 0, t.c, 0, -t.e, t.f + t.e * grid.height)
    return replace(source, grid=replace(grid, transform=upright), flipped=True)


def _check_degrees(source: Source) -> None:
    west, south, east, north = source.grid.bounds
    slack = max(source.grid.res)
    if source.grid.geographic and (max(-south, north) > 90 + slack or max(-west, east) > 720):
        raise GeoprepError(
            f"{source.name} is marked as longitude and latitude but spans {describe_bounds(source.grid.bounds)}. "
            "Give its real CRS with --raster-crs, or --raster-crs local."
        )
