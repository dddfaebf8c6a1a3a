"""`geoprep report`: one HTML page with every picture inside it."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
import matplotlib

from geoprep.arguments import PathLike, as_list
from geoprep.errors import GeoprepError
from geoprep.outputs import kind_of, staged
from geoprep.reports.charts import STYLE
from geoprep.reports.run_sections import comparison, run_sections
from geoprep.reports.store_sections import store_sections
from geoprep.store.reader import Store


def report(subjects: PathLike | Sequence[PathLike], *more: PathLike, out: PathLike, overwrite: bool = False) -> Path:
    """Write a report on stores and runs. Several runs are also compared in one table."""
    paths = [Path(subject) for subject in (*as_list(subjects), *more)]
    for path in paths:
        if kind_of(path) not in ("store", "run"):
            raise GeoprepError(f"{path} is not a complete store or a finished run. Check the path.")
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise GeoprepError(f"A report is a web page; end {out} with .html.")
    runs = [path for path in paths if kind_of(path) == "run"]
    with staged(out, "file", overwrite) as draft, matplotlib.rc_context(STYLE):
        sections = [comparison(runs)] if len(runs) > 1 else []
        for path in paths:
            sections += run_sections(path) if path in runs else store_sections(Store(path))
        templates = jinja2.Environment(loader=jinja2.PackageLoader("geoprep.reports", "."), autoescape=True)
        title = ", ".join(path.resolve().name for path in paths)
        draft.write_text(templates.get_template("page.html").render(title=title, sections=sections), encoding="utf-8")
    return Path(out)
