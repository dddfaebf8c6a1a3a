"""Every file that a command's inputs stand on, so that no output replaces one."""

import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from geoprep.runtime.errors import GeoprepError, redacted
from geoprep.runtime.outputs.manifests import STORE_MANIFEST, Manifest, json_object
from geoprep.runtime.parts import split_part
from geoprep.runtime.paths import as_path, is_url, is_web_url, text_of
from geoprep.runtime.zarr_nodes import header_in

_PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png")
_PARTS_BY_STEM = (".shx", ".dbf", ".prj", ".cpg", ".hdr", ".tfw", ".csvt")
_PARTS_BY_NAME = (".msk", ".vat.dbf")
_PARTS_INSIDE = ("*.adf", "*.gdbtable", "*.safetensors", "examples.npz", "logs/history.csv")  # ESRI's folders, and runs
_VRT_SOURCES = ("SourceFilename", "SourceDataset", "SrcDataSource")
_TABLE_OPTIONS = ("points", "labels", "classes", "mask", "like")
_MOST_RECORDED = 1000  # the options' own inputs come first, and then the files found in them


def named(inputs: Iterable[Any]) -> list[str]:
    """Of inputs, those that have a path or a URL."""
    paths = (text_of(source) for source in inputs if is_location(source))
    return [split_part(path)[0] for path in paths if path]


def is_location(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(type(source), "fs")


def recorded(inputs: Iterable[Any]) -> list[str]:
    """As a manifest keeps them: the same from any working directory, and without credentials."""
    names = dict.fromkeys(named(itertools.islice(inputs, _MOST_RECORDED)))
    files = (file for name in names for file in ([name] if is_url(name) else _files_meant(name)))
    return list(dict.fromkeys(redacted(file) if is_url(file) else os.path.realpath(file) for file in files))


def refuse_inputs(out: object, replaced: Sequence[Path], inputs: Iterable[Any]) -> None:
    """`replaced` are the files, or the folder, that writing `out` would replace."""
    if not replaced:
        return
    places = [str(path).rstrip("/") for path in replaced]
    for source, given in _reached(named(inputs), lambda file: parts_of(file) + made_from(file)):
        real = redacted(source) if is_url(source) else os.path.realpath(source)
        if any(_is_within(real, place) for place in places):
            through = "" if source == given else f", which {given} refers to"
            raise GeoprepError(f"Writing {out} would replace the input {source}{through}. Choose another output.")


def _is_within(source: str, place: str) -> bool:
    start, rest = source[: len(place)], source[len(place) :]
    if start.casefold() != place.casefold() or rest[:1] not in ("", "/", os.sep):
        return False
    if is_url(source) or is_url(place):
        return start == place
    return Path(source).exists() and Path(place).exists() and Path(start).samefile(place)


def with_parts(sources: Sequence[str]) -> list[str]:
    """The sources, and every file that is read with them."""
    return [file for file, _ in _reached(sources, parts_of)]


def _reached(sources: Sequence[str], references: Callable[[str], list[str]]) -> Iterator[tuple[str, str]]:
    """Each file, with the input that leads to it. No server is asked unless the command itself names it."""
    seen: set[str] = set()
    for given in sources:
        waiting = [given]
        while waiting:
            source = waiting.pop()
            key = source if is_url(source) or source.lower().endswith(_PHOTO_SUFFIXES) else os.path.realpath(source)
            if key not in seen:
                seen.add(key)
                yield source, given
                if source == given or not is_url(source):
                    waiting += references(source)


def parts_of(source: str) -> list[str]:
    """The further files that are read with one: a VRT's sources, a shapefile's parts, the file in a GDAL name."""
    if source.lower().endswith(_PHOTO_SUFFIXES):  # there may be a million
        return []
    if is_url(source):
        return _vrt_sources(as_path(source)) if source.lower().endswith(".vrt") else []
    path = Path(source)
    if os.path.isdir(source):  # noqa: PTH112
        return sorted(str(part) for pattern in _PARTS_INSIDE for part in path.glob(pattern))
    if not os.path.isfile(source):  # noqa: PTH113
        return [file for file in _files_meant(source) if file != source]
    if path.suffix.lower() == ".vrt":
        return _vrt_sources(path)
    beside = [*map(path.with_suffix, _PARTS_BY_STEM), *(path.with_name(path.name + end) for end in _PARTS_BY_NAME)]
    return [str(part) for part in beside if part != path and os.path.isfile(part)]  # noqa: PTH113


def _files_meant(name: str) -> list[str]:
    """By a path, a pattern, or a name such as `NETCDF:"a.nc":depth` or `/vsizip/a.zip/b.tif`."""
    if os.path.exists(name):  # noqa: PTH110
        return [name]
    if name.startswith("/vsi"):
        inner = Path(re.sub(r"^(/vsi\w+/)+", "", name))
        candidates = [str(path) for path in (inner, *inner.parents)]
    else:
        candidates = re.split(r'^vrt://|[:"?]', name)
    return sorted(glob.glob(name)) + [text for text in candidates if os.path.isfile(text)]  # noqa: PTH113, PTH207


def _vrt_sources(path: Path) -> list[str]:
    try:
        elements = [element for element in ElementTree.fromstring(path.read_bytes()).iter() if element.text]
    except ElementTree.ParseError, OSError:
        return []
    sources = []
    for element in (element for element in elements if element.tag in _VRT_SOURCES):
        name = re.sub(r"^/vsi(s3|gs)/", r"\1://", (element.text or "").strip())
        relative = {key.lower(): value for key, value in element.items()}.get("relativetovrt") == "1"
        if relative and name.count(":") > 1:  # a file inside a GDAL name
            sources += [str(path.parent / part) for part in re.split(r'[:"]', name) if Path(part).suffix]
        else:
            sources.append(str(path.parent / name) if relative else name)
    return sources


def made_from(source: str) -> list[str]:
    """What a store was cut from, or a run trained on."""
    in_bucket = is_url(source) and not is_web_url(source) and Path(source).suffix in ("", ".zarr")
    if not in_bucket and not os.path.isdir(source):  # noqa: PTH112
        return []
    folder = as_path(source)
    manifest, header, run = Manifest.read(folder / STORE_MANIFEST), header_in(folder), json_object(folder / "run.json")
    found = [*(manifest.inputs if manifest else []), *header.get("sources", [])]
    # The header has these as they were typed, in a working directory that it does not record.
    typed = [header.get("options", {}).get(option) or [] for option in _TABLE_OPTIONS]
    starts = [Path(), *([] if is_url(folder) else folder.resolve().parents)]
    for name in named(item for value in typed for item in (value if isinstance(value, list) else [value])):
        found += [name] if is_url(name) else [str(start / name) for start in starts if (start / name).is_file()]
    for store in (run.get("store"), run.get("target"), *(run.get("other_stores") or [])):
        if isinstance(store, dict) and {"path", "relative_path"} <= store.keys():
            found += [store["path"], str(folder / store["relative_path"])]
    return found
