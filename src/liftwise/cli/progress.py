"""A progress bar on standard error, for long work in a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from liftwise.limits import Progress

_QUIET_SECONDS = 0.5


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    start = time.monotonic()
    shown: list[Progress] = []
    with ExitStack() as stack:

        def report(task: str, done: int, total: int) -> None:
            if time.monotonic() - start > _QUIET_SECONDS:
                if not shown:
                    shown.append(_open_bar(stack))
                shown[0](task, done, total)

        yield report


def _open_bar(stack: ExitStack) -> Progress:
    # Importing Rich takes longer than a small query, so it waits until it is needed.
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
    )
    stack.enter_context(bar)
    row = bar.add_task("", total=None)

    def show(task: str, done: int, total: int) -> None:
        bar.tasks[row].total = total or None
        bar.update(row, description=task, completed=done)

    return show
