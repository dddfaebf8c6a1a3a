"""From pages to a site that works from the disk."""

import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
CONFIG = HERE / "zensical.toml"
_LINKED_ONLY = "models/cards/"  # the zoo's table leads to these


def build(pages: Mapping[str, bytes], folder: Path) -> Path:
    """Returns the first page."""
    project = tomllib.loads(CONFIG.read_text("utf-8"))["project"]
    _check_menu(pages, set(_entries(project["nav"])))
    source = folder / project["docs_dir"]
    if source.exists():
        shutil.rmtree(source)
    for name, content in pages.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(content)
    for name in (*project["extra_css"], *project["extra"]["polyfills"]):
        (HERE / name).copy_into(source)
    command = [sys.executable, "-m", "zensical", "build", "--strict", "--clean", "-f", CONFIG.copy_into(folder)]
    if subprocess.run(command).returncode:
        sys.exit("The manual was not built. See the faults above.")
    return folder / project["site_dir"] / "index.html"


def _entries(menu: Any) -> Iterator[str]:
    if isinstance(menu, str):
        yield menu
    else:
        for part in menu.values() if isinstance(menu, dict) else menu:
            yield from _entries(part)


def _check_menu(pages: Mapping[str, bytes], listed: set[str]) -> None:
    """Zensical checks neither of these."""
    texts = {name for name in pages if name.endswith(".md") and not name.startswith(_LINKED_ONLY)}
    if unlisted := texts - listed:
        sys.exit(f"Add {', '.join(sorted(unlisted))} to `nav` in {CONFIG}.")
    if missing := listed - texts:
        sys.exit(f"`nav` in {CONFIG} names pages that do not exist: {', '.join(sorted(missing))}.")
