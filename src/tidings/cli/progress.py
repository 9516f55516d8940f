"""A progress bar on standard error, drawn only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tidings.cli.output import clean

# Takes a label, the amount done, the total if it is known, and a remark.
Update = Callable[[str, float, float | None, str], None]


@contextmanager
def progress_bar() -> Iterator[Update]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn

    label, remark = (
        TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[remark]}")
    )
    columns = SpinnerColumn(), label, BarColumn(28), TaskProgressColumn(), remark
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, remark="", visible=False)

        def update(label: str, done: float, total: float | None, remark: str) -> None:
            if label != bar.tasks[0].description:
                bar.reset(task, description=clean(label), remark="")
            bar.update(task, completed=done, total=total, remark=clean(remark), visible=True)

        yield update
