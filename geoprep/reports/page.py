"""One HTML page with every picture inside it."""

from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import matplotlib

from geoprep.reports.charts import STYLE
from geoprep.reports.content import Section
from geoprep.reports.run_sections import comparison, run_sections, scores
from geoprep.reports.store_sections import store_sections
from geoprep.results.run import read_metrics
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.staging import kind_of
from geoprep.store.reader import Store

if TYPE_CHECKING:
    from geoprep.results.map import Map


def write_report(page: Path, paths: list[Path]) -> None:
    """On stores, runs and maps. Several runs are also compared in one table."""
    runs = [path for path in paths if kind_of(path) == "run"]
    with matplotlib.rc_context(STYLE):
        sections = [comparison(runs)] if len(runs) > 1 else []
        write_page(page, paths, sections + [section for path in paths for section in _sections(path)])


def map_report(of: Map, run: Path | None) -> None:
    """The page that goes with a map: its pictures, and the scores of the run behind it."""
    metrics = run and read_metrics(run)
    with matplotlib.rc_context(STYLE):
        pictures, origin = _sections(of.path)
        write_page(
            of.layer("report"), [of.path], [pictures, *([scores(metrics, brief=True)] if metrics else []), origin]
        )


def _sections(path: Path) -> list[Section]:
    kind = kind_of(path)
    if kind in ("store", "run"):
        return run_sections(path) if kind == "run" else store_sections(Store(path))
    from geoprep.reports.map_sections import map_sections
    from geoprep.results.map import Map  # these need GDAL

    if not Map.is_at(path):
        raise GeoprepError(f"{path} is not a complete store, a finished run or a predicted map. Check the path.")
    return map_sections(Map(path))


def write_page(page: Path, subjects: list[Path], sections: list[Section]) -> None:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("geoprep.reports", "."), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {}  # Bokeh needs its keys in their own order
    title = ", ".join(path.resolve().name for path in subjects)
    warnings = dict.fromkeys(warning for section in sections for warning in section.warnings)
    library = next((section.viewer.library for section in sections if section.viewer), "")
    text = templates.get_template("page.html").render(
        title=title, sections=sections, warnings=warnings, library=library
    )
    page.write_text(text, encoding="utf-8")
