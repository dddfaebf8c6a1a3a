"""File endings of tables, apart from the readers so that checking one does not load pandas."""

import re
import zipfile
from pathlib import Path

VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json", ".fgb", ".gpx", ".kml", ".kmz", ".gdb")
PARQUET_SUFFIXES = (".parquet", ".pq", ".geoparquet")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".data", *PARQUET_SUFFIXES, *EXCEL_SUFFIXES, *VECTOR_SUFFIXES)


def archived_vectors(path: Path) -> list[str]:
    """The GIS files and geodatabases in a zip, in whatever folder. JSON in an archive is usually metadata."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return []
    endings = "|".join(re.escape(suffix) for suffix in VECTOR_SUFFIXES if suffix != ".json")
    with zipfile.ZipFile(path) as archive:
        found = (re.match(rf"(?!__MACOSX).*?({endings})(?=/|$)", name, re.IGNORECASE) for name in archive.namelist())
        return sorted({match[0] for match in found if match})
