"""One line on the terminal that says where a long run is. A short run, or one into a file, shows nothing."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from lanewise.options import Options

PATIENCE, TICK = 2.0, 0.5  # seconds
_CLEAR = "\r\x1b[K"


@contextmanager
def with_progress(options: Options, source: str) -> Iterator[Options]:
    """`options`, set to report to the line. A timer draws it, so the clock runs on during a long pass."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield options
        return
    start, step, drawn = time.monotonic(), "reading", False

    def note(text: str) -> None:
        nonlocal step
        step = text

    def draw(*_: object) -> None:
        nonlocal drawn
        line = f"lanewise: {time.monotonic() - start:.0f} s: {os.path.basename(source)}: {step}"
        width, drawn = os.get_terminal_size(2).columns or 80, True
        os.write(2, (_CLEAR + "".join(filter(str.isprintable, line))[: width - 1]).encode())

    handler = signal.signal(signal.SIGALRM, draw)
    signal.setitimer(signal.ITIMER_REAL, PATIENCE, TICK)
    try:
        yield replace(options, progress=note)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        if drawn:
            os.write(2, _CLEAR.encode())


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with the name of each item that is done. Only a terminal shows the bar."""
    from rich import progress  # a build is spared the import
    from rich.console import Console

    name = progress.TextColumn("{task.description}", markup=False)
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), name
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda item: bar.update(task, advance=1, description="".join(filter(str.isprintable, item)))
