"""Notes and progress bars, both on stderr."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator

log = logging.getLogger("geoprep")


@contextlib.contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar, which is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(title, total=total)
        yield lambda amount: bars.advance(task, amount)
