"""A GeoPackage may hold more than geoprep put there. Looking needs only SQLite."""

import contextlib
import sqlite3
import tempfile
from collections.abc import Collection
from pathlib import Path

from geoprep.runtime.errors import GeoprepError, listing
from geoprep.runtime.paths import fetched, is_url

_OWN_PREFIXES = ("gpkg_", "rtree_", "sqlite_")  # of the format's tables


def layers_of(path: Path) -> set[str]:
    """Layers, and what else is kept in tables, such as QGIS's styles and projects. None if it is no database."""
    with contextlib.ExitStack() as held:
        if is_url(path):
            path = fetched(path, Path(held.enter_context(tempfile.TemporaryDirectory())))
        try:
            database = sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)
            held.callback(database.close)
            tables = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
        except sqlite3.DatabaseError:
            return set()
    return {name for (name,) in tables if not name.startswith(_OWN_PREFIXES)}


def require_only_layers(path: Path, layers: Collection[str]) -> None:
    others = sorted(layers_of(path).difference(layers))
    if others:
        raise GeoprepError(
            f"{path} holds other layers ({listing(others, 8)}), so it is never replaced. Choose another output."
        )


def require_closed(path: Path) -> None:
    """SQLite keeps recent edits in a file beside the database, and would apply them to the new one."""
    for log in (path.with_name(path.name + suffix) for suffix in ("-wal", "-journal")):
        if not is_url(path) and log.is_file() and log.stat().st_size:
            raise GeoprepError(
                f"{path} is open in another program, or was not closed: {log.name} holds edits to it. "
                "Close it, or choose another output."
            )
