"""The files that GDAL takes for parts of a raster, and so would apply to a new raster of the same name."""

import itertools
from pathlib import Path
from xml.etree import ElementTree

from geoprep.runtime.outputs.disk import is_taken

_RASTER_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg")
_OVERVIEWS = (".ovr", ".ovr.aux.xml", ".msk.ovr")
_ENDINGS = (*_OVERVIEWS, ".aux.xml", ".aux", ".msk", ".msk.aux.xml", ".vat.dbf", ".vat.cpg")
_OWN_START = b'<PAMDataset><PAMRasterBand band="1"><CategoryNames>'
_CLASS_NAME_TAGS = {"PAMDataset", "PAMRasterBand", "CategoryNames", "Category"}
_STATISTICS_TAGS = {"Metadata", "Histograms", "HistItem", "HistMin", "HistMax", "HistCounts", "BucketCount"}
_STATISTICS_TAGS |= {"IncludeOutOfRange", "Approximate"}


def sidecar_names(raster: str) -> list[str]:
    return [raster + ending for ending in _ENDINGS] if raster.lower().endswith(_RASTER_SUFFIXES) else []


def holds_only_class_names(path: Path) -> bool:
    """Whether it is a sidecar as geoprep writes them. GDAL lays one out otherwise when it adds to it."""
    return path.name.endswith(".aux.xml") and path.is_file() and path.read_bytes().startswith(_OWN_START)


def is_derived(sidecar: Path) -> bool:
    """Whether it holds only overviews, statistics or class names: nothing of a user's own."""
    if sidecar.name.endswith(_OVERVIEWS):
        return True
    if not sidecar.name.endswith(".aux.xml") or not sidecar.is_file():
        return False
    try:
        elements = ElementTree.fromstring(sidecar.read_bytes()).iter()
    except ElementTree.ParseError:
        return False
    derived_tags = _CLASS_NAME_TAGS | _STATISTICS_TAGS
    return all(item.tag in derived_tags or item.get("key", "").startswith("STATISTICS_") for item in elements)


def retired_name(sidecar: Path) -> Path:
    """A free name beside it, under which GDAL does not find it."""
    endings = itertools.chain([".old"], (f".old{number}" for number in itertools.count(2)))
    return next(path for ending in endings if not is_taken(path := sidecar.with_name(sidecar.name + ending)))
