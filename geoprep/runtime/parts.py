"""`FILE:NAME` picks one part of a file: a layer, a sheet or a variable."""

import os
import re
from typing import Any

from geoprep.runtime.paths import is_url, text_of

_COLON_AFTER_SUFFIX = re.compile(r"\.\w+[/\\]?:(?=.)")
_URL_WITH_PART = re.compile(r"(?P<file>\w+://[^/?]+/[^?]*?\.\w+):(?P<part>[^/?]+)(?P<query>\?.*)?")


def split_part(source: Any) -> tuple[Any, str | None]:
    """The file and the name after its colon. Anything else comes back as it is, with None.

    A local path is split only where the whole does not exist and the file does, so a drive letter, a colon in a
    file's own name and GDAL's `netcdf:FILE:NAME` are left alone.

    >>> split_part("https://example.org:8080/survey.gpkg:drops?key=a:b")
    ('https://example.org:8080/survey.gpkg?key=a:b', 'drops')
    >>> split_part("C:/survey/dives.xlsx")
    ('C:/survey/dives.xlsx', None)
    """
    if not isinstance(source, str | os.PathLike):
        return source, None
    text = text_of(source)
    if is_url(text):
        url = _URL_WITH_PART.fullmatch(text)
        return (url["file"] + (url["query"] or ""), url["part"]) if url else (source, None)
    for colon in _COLON_AFTER_SUFFIX.finditer(text):
        file, part = text[: colon.end() - 1], text[colon.end() :]
        if os.path.exists(file) and not os.path.exists(text):  # noqa: PTH110
            return file, part
    return source, None
