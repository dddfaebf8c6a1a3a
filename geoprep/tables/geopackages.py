"""Write GeoPackages."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

URL_SYNTAX = re.compile(r"[!;?\t\r\n]")  # pyogrio parses every path as a URL, and takes a!b.gpkg for b.gpkg


def write_geopackage(path: Path, layers: Iterable[tuple[str, GeoDataFrame]]) -> None:
    """A new file. Frames with the same name go into one layer, so that a large one can come in parts."""
    begun = set()
    with _plainly_named(path) as file:
        for name, frame in layers:
            frame.to_file(file, layer=name, driver="GPKG", index=False, mode="a" if name in begun else "w")
            begun.add(name)


@contextlib.contextmanager
def _plainly_named(path: Path) -> Iterator[Path]:
    if not URL_SYNTAX.search(str(path)):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        yield (file := Path(folder, "layers.gpkg"))
        if file.exists():
            shutil.move(file, path)
