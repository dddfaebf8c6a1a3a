"""`geoprep report`: one web page about stores, runs and maps."""

from collections.abc import Sequence
from pathlib import Path

from geoprep.reports.page import write_report
from geoprep.runtime.arguments import PathLike, as_list
from geoprep.runtime.errors import GeoprepError
from geoprep.runtime.paths import as_path
from geoprep.runtime.staging import Output, staged


def report(subjects: PathLike | Sequence[PathLike], *more: PathLike, out: PathLike, overwrite: bool = False) -> Path:
    """Write a report with every picture inside it. Several runs are also compared in one table.

    Args:
        subjects: A store, a run or a map; or several.
        more: Further subjects.
        out: The page to write, ending in .html.
        overwrite: Replace an existing page.

    Returns:
        The page's path.

    Examples:
        >>> geoprep.report("reef.zarr", out="reef.html").name
        'reef.html'
    """
    paths = [as_path(subject) for subject in (*as_list(subjects), *more)]
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise GeoprepError(f"A report is a web page; end {out} with .html.")
    with staged(Output(out, overwrite, paths), "file") as draft:
        write_report(draft, paths)
    return as_path(out)
