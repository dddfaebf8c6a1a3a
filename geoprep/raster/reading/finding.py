"""The raster files that a name stands for: a file, a folder, a zip archive, a pattern or a URL."""

import re
import zipfile
from pathlib import Path

from geoprep.runtime.paths import as_path, is_url, is_web_url, reaching

RASTER_SUFFIXES = (".tif", ".tiff", ".bag", ".nc", ".grd", ".asc", ".img", ".hgt", ".dem", ".jp2", ".vrt")


def raster_files(name: str) -> list[str]:
    return _without_quality_layers(_expand(name))


def _expand(name: str) -> list[str]:
    path = Path(name)
    if is_url(name):
        with reaching(name):
            listed = not is_web_url(name) and not _is_raster_name(path)
            found = sorted(map(str, as_path(name).rglob("*"))) if listed else []
        return [url for url in found if _is_raster_name(Path(url))] or [name]
    if path.is_dir():
        found = sorted(str(file) for file in path.rglob("*") if _is_raster_name(file.relative_to(path)))
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = sorted(member for member in archive.namelist() if _is_raster_name(Path(member)))
        found = [f"/vsizip/{path.absolute()}/{member}" for member in members]
    elif "*" in path.name and not path.exists():
        found = sorted(str(file) for file in path.parent.glob(path.name))
    else:
        found = []
    return found or [name]


def _without_quality_layers(paths: list[str]) -> list[str]:
    """Each AW3D30 tile comes with a mask and a count of scenes, which would fill the gaps in its heights."""
    every = set(paths)
    twins = (re.sub(r"_(MSK|STK)(?=\.tif$)", "_DSM", path) for path in paths)
    return [path for path, twin in zip(paths, twins, strict=True) if twin == path or twin not in every]


def _is_raster_name(path: Path) -> bool:
    return path.suffix.lower() in RASTER_SUFFIXES and not any(part.startswith(".") for part in path.parts)
