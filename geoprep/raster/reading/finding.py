"""The raster files that a name stands for: a file, a folder, a zip archive, a pattern or a URL."""

import re
import zipfile
from pathlib import Path

from geoprep.runtime.paths import as_path, is_url, is_web_url, reaching

RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".bag", ".nc", ".nc4", ".grd", ".asc", ".img", ".hgt", ".dem", ".jp2", ".vrt"),
    *(".bil", ".flt", ".sdat", ".dt0", ".dt1", ".dt2"),
)
_ESRI_HEADER = "hdr.adf"  # an ESRI grid is a folder, which GDAL opens by this file
# The endings of the heights and of the quality layers of AW3D30, Copernicus DEM, TanDEM-X and ASTER GDEM.
_HEIGHTS = re.compile(r"_(DSM|DEM)\.tiff?$", re.IGNORECASE)
_QUALITY = re.compile(
    r"_(MSK|STK|EDM|FLM|HEM|WBM|WAM|AMP|AM2|COM|COV|LSM|NUM|QL|DEM_QL|DEM_ABS_QL)\.tiff?$", re.IGNORECASE
)


def raster_files(name: str) -> list[str]:
    path = Path(name)
    if is_url(name):
        with reaching(name):
            listed = not is_web_url(name) and not _rasters_among([name])
            found = _rasters_among(list(map(str, as_path(name).rglob("*")))) if listed else []
    elif path.is_dir():
        found = [str(path / file) for file in _rasters_among([str(file.relative_to(path)) for file in path.rglob("*")])]
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            found = [f"/vsizip/{path.absolute()}/{member}" for member in _rasters_among(archive.namelist())]
    elif "*" in path.name and not path.exists():
        found = sorted(str(file) for file in path.parent.glob(path.name))
    else:
        found = []
    return _without_quality_layers(found) or [name]


def _rasters_among(names: list[str]) -> list[str]:
    """Beside other rasters, `.xyz` files are the soundings that those were made from, or copies of them."""
    shown = {name: Path(name) for name in sorted(names) if not any(part.startswith(".") for part in Path(name).parts)}
    rasters = [
        name
        for name, path in shown.items()
        if path.suffix.lower() in RASTER_SUFFIXES or path.name.lower() == _ESRI_HEADER
    ]
    return rasters or [name for name, path in shown.items() if path.suffix.lower() == ".xyz"]


def _without_quality_layers(paths: list[str]) -> list[str]:
    """Global DEMs come with masks and counts of scenes, in the tile's folder or near it, under the tile's name."""
    tiles = {_HEIGHTS.sub("", Path(path).name) for path in paths if _HEIGHTS.search(path)}
    return [path for path in paths if not _QUALITY.search(path) or _QUALITY.sub("", Path(path).name) not in tiles]
