"""What a file's header says about a band: its unit, its sign, its classes and sometimes its kind."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from geoprep.bands import KINDS, Band
from geoprep.labels.legend import Legend
from geoprep.raster.crs import vertical_axis

KIND_TAG = "GEOPREP_KIND"
_NO_UNIT = ("", "unknown", "none", "undefined", "unitless", "n/a", "-", "elevation", "height", "depth", "z")
_LENGTHS = {
    "us-ft": r"(us|u s) ?(survey )?(ft|foot|feet)|(ft|foot|feet) ?(us|survey)( survey)?|survey (ft|foot|feet)",
    "ft": r"(international |intl )?(ft|foot|feet)",
    "m": r"m|met(re|er)s?|masl",
    "cm": r"cm|centimet(re|er)s?",
    "dm": r"dm|decimet(re|er)s?",
    "mm": r"mm|millimet(re|er)s?",
    "km": r"km|kilomet(re|er)s?",
    "fathom": r"fathoms?|ftm|fm",
}
_DATUM = r"( (above|below|relative|wrt|a ?m?s ?l|msl|navd|ngvd|mllw|lat|ahd|nap|cd|egm|intl|international).*)?"
_CF_DEPTHS = r"depth|sea_floor_depth.*"
_CF_HEIGHTS = r"(surface_|bedrock_)?altitude|height|height_above_.*"


def unit_named(text: str) -> str:
    """A unit of length as a key of METRES; any other unit as it is spelt.

    >>> [unit_named(text) for text in ("Foot_US", "metres above sea level", "Feet (NAVD88)", "m s-1", "unknown")]
    ['us-ft', 'm', 'ft', 'm s-1', '']
    """
    words = " ".join(re.sub(r"[_().,-]", " ", text.lower()).split())
    if text.strip().lower() in _NO_UNIT:
        return ""
    return next((unit for unit, spelling in _LENGTHS.items() if re.fullmatch(f"({spelling}){_DATUM}", words)), text)


def declared_band(name: str, tags: Mapping[str, Any], nodata: Iterable[Any], dtype: np.dtype) -> Band:
    """From GDAL's band metadata or CF attributes. The band is `assumed` unless they settle its kind."""
    texts = {key.lower(): str(value).strip() for key, value in tags.items()}
    gaps = tuple(dict.fromkeys(float(value) for value in nodata if value is not None and can_hold(dtype, value)))
    band = Band(name, unit=unit_named(texts.get("units") or texts.get("unit", "")), nodata=gaps, assumed=True)
    positive, standard_name = texts.get("positive", "").lower(), texts.get("standard_name", "")
    if positive == "down" or (positive != "up" and re.fullmatch(_CF_DEPTHS, standard_name)):
        band = replace(band, kind="height", sign="down", assumed=False)
    elif positive == "up" or re.fullmatch(_CF_HEIGHTS, standard_name):
        band = replace(band, kind="height", sign="up", assumed=False)
    codes, meanings = (
        re.findall(r"-?\d+(?:\.0*)?", texts.get("flag_values", "")),
        texts.get("flag_meanings", "").split(),
    )
    if codes and len(codes) == len(meanings):
        band = with_classes(band, {int(float(code)): name for code, name in zip(codes, meanings, strict=True)})
    kind = next((kind for kind in KINDS if kind == texts.get(KIND_TAG.lower())), None)
    return replace(band, kind=kind, assumed=False) if kind else band


def declaring_tags(band: Band) -> dict[str, str]:
    """From which `declared_band` reads the band again."""
    return {"units": band.unit, "positive": band.sign, KIND_TAG: "" if band.assumed else band.kind}


def can_hold(dtype: np.dtype, value: float) -> bool:
    """Whether cells of a type can have a finite value."""
    if dtype.kind == "f":
        return abs(float(value)) <= float(np.finfo(dtype).max)
    return bool(value % 1 == 0 and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max)


def with_classes(band: Band, names: Mapping[int, str]) -> Band:
    codes = sorted(names)
    return replace(band, kind="category", assumed=False, classes=Legend.of([names[code] for code in codes], codes))


def with_vertical_axis(band: Band, crs: Any) -> Band:
    """With the unit and the direction of a CRS's third axis, where the band has none of its own."""
    unit, direction = vertical_axis(crs)
    if not unit or band.kind in ("category", "colour"):
        return band
    return replace(
        band, unit=band.unit or unit_named(unit), sign=band.sign or ("down" if direction == "down" else "up")
    )


def class_table(band: Element) -> tuple[dict[int, str], dict[int, str]]:
    """The names and colours of a VRT band's codes, from its category names or its attribute table."""
    categories = ((category.text or "").strip() for category in band.iterfind("CategoryNames/Category"))
    names = {code: name for code, name in enumerate(categories) if name}
    table = band.find("GDALRasterAttributeTable")
    if names or table is None:
        return names, {}
    column = _name_column(table)
    if column is None:  # ArcGIS keeps a table of counts beside any raster of whole numbers
        return {}, {}
    fields = [field.findtext("Name", "").lower() for field in table.iterfind("FieldDefn")]
    usages = [field.findtext("Usage") for field in table.iterfind("FieldDefn")]
    code_column = "value" if "value" in fields else fields[usages.index("5")] if "5" in usages else None
    if code_column is None and "3" in usages:  # rows for ranges of a measurement
        return {}, {}
    colors = {}
    for number, cells in enumerate(table.iterfind("Row")):
        row = dict(zip(fields, ((cell.text or "").strip() for cell in cells), strict=False))
        code = float(row[code_column] or "nan") if code_column else number + float(table.get("Row0Min", 0))
        if code % 1 == 0 and row[column]:
            names[int(code)] = row[column]
            channels = [row.get(channel, "") for channel in ("red", "green", "blue")]
            if all(channel.isdigit() and int(channel) < 256 for channel in channels):
                colors[int(code)] = "#" + bytes(map(int, channels)).hex()
    return names, colors


def _name_column(table: Element) -> str | None:
    """The column that is marked as the name; else the column of text that is called most like one."""
    texts = [field for field in table.iterfind("FieldDefn") if field.findtext("Type") == "2"]

    def rank(field: Element) -> tuple[bool, bool, bool]:
        title = field.findtext("Name", "").lower()
        named = re.search(r"name|class|label|habitat|cover", title) and not re.search(r"code|id$", title)
        return field.findtext("Usage") == "2", bool(named), not re.search(r"code|id$|^value$|colou?r", title)

    return max(texts, key=rank).findtext("Name", "").lower() if texts else None
