"""A bar on the terminal while traces are analysed."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(files: int) -> Iterator[Callable[[int], None]]:
    """Gives the function that is told of files that are done. A log or a pipe gets nothing."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), "files", progress.TimeElapsedColumn()
    with progress.Progress("Analysing", *columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=files)
        yield lambda done: bar.advance(task, done)
